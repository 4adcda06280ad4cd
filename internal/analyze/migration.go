package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// migration finds what a server-side deploy deletes when it takes an object over from an earlier deployer.
func migration(c *model.Change) []*finding.Finding {
	return seq.Map(c.Pruned, func(path fields.Path) *finding.Finding {
		return hazard(c, api.HazardPruned, path, message.MigrationPrunes.With(c.Evidence()))
	})
}
