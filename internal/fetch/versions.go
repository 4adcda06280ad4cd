package fetch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/version"
)

// pick finds the version that Flux would: the one spelled as wanted, or else the highest in the range. Of equals, the first wins.
func pick(versions []string, wanted string) (index int, err error) {
	if index = slices.Index(versions, wanted); index >= 0 && wanted != "" {
		return index, nil
	}
	return highest(versions, cmp.Or(wanted, "*"))
}

func highest(versions []string, wanted string) (index int, err error) {
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return 0, fmt.Errorf("%q is neither a version nor a range of them", wanted)
	}
	var best *semver.Version
	for position, text := range versions {
		if candidate, err := version.ParseVersion(text); err == nil && constraint.Check(candidate) && (best == nil || candidate.GreaterThan(best)) {
			index, best = position, candidate
		}
	}
	if best == nil {
		return 0, fmt.Errorf("none of its %d versions matches %q", len(versions), wanted)
	}
	return index, nil
}

func isExact(wanted string) bool {
	_, err := version.ParseVersion(wanted)
	return err == nil
}
