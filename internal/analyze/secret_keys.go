package analyze

import (
	"maps"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// secretKeyOverwrites finds a Secret's key that is replaced with no conflict.
// The server compares owners before it folds stringData into data, which it does in a conversion:
// https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/v1/conversion.go
func secretKeyOverwrites(c *model.Change) (found []*finding.Finding) {
	if !c.IsSecret() {
		return nil
	}
	code := message.ReplacesKey
	if c.HasPlaceholders() {
		code = message.MayReplaceKey
	}
	for _, section := range []string{"data", "stringData"} {
		keys, _ := c.Sent[section].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			path := fields.Named(section, key)
			if owners := twinOwners(c, path); len(owners) > 0 && !c.IsDisputed(path) && !c.Keeps(path) {
				reason := code.With(message.Evidence{Names: owners.Managers()})
				found = append(found, hazard(c, api.HazardSilentOverwrite, path, reason))
			}
		}
	}
	return found
}

// twinOwners finds who else holds a Secret's key under the other of data and stringData.
func twinOwners(c *model.Change, path fields.Path) managedfields.Entries {
	if !c.IsSecret() || len(path) != 2 {
		return nil
	}
	switch section, key := fields.Name(path, 0), fields.Name(path, 1); section {
	case "data":
		return c.Others.Owning(fields.Named("stringData", key))
	case "stringData":
		return c.Others.Owning(fields.Named("data", key))
	}
	return nil
}
