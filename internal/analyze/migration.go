package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// migration finds what kubectl deletes when it moves an object to server-side apply.
func migration(c *model.Change) []*finding.Finding {
	return seq.Map(c.Pruned, func(path fields.Path) *finding.Finding {
		return hazard(c, api.HazardPruned, path, message.MigrationPrunes.Reason())
	})
}
