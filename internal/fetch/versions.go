package fetch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/version"
)

// pick finds the version that Flux would: the one spelled as wanted, or else the highest in the range.
// Among equal versions, the first wins.
func pick(versions []string, wanted string) (index int, err error) {
	index = slices.Index(versions, wanted)
	if index >= 0 && wanted != "" {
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
		candidate, err := version.ParseVersion(text)
		if err != nil || !constraint.Check(candidate) {
			continue
		}
		if best == nil || candidate.GreaterThan(best) {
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
