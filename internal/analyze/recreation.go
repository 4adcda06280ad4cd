package analyze

import (
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// recreation finds a live object that the deployer deletes and creates again.
// A hook is meant to be recreated, so a hook counts only if it holds data.
func recreation(c *model.Change) []*finding.Finding {
	if !c.Recreated || c.Before == nil {
		return nil
	}
	if known.IsHook(c.Manifest) && !kube.HoldsData(c.Ref.GroupKind()) {
		return nil
	}
	evidence := c.Evidence()
	evidence.Field, evidence.Might = c.Treatment.RecreatesBy, c.AfterRefusal || c.Treatment.RecreatesBy == ""
	evidence.Unseen = c.Status == api.StatusRejected
	return []*finding.Finding{hazard(c, api.HazardRecreated, nil, message.Recreates.With(evidence))}
}
