package deploy

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// compareObjects adds the hazards that no single object shows.
func compareObjects(c *change) {
	for _, e := range c.checked {
		if twin, found := duplicateOf(c, e); found {
			e.result.Hazards = append(e.result.Hazards, api.Hazard{
				Code: api.HazardDuplicate, Line: e.Source.Line, Message: wording.Text(message.Duplicate, message.Evidence{File: twin}),
			})
		}
	}
	if c.tool.Describe().InOrder {
		warnOfOrder(c)
	}
	sent := func(e *entry) bool {
		return e.result.Status != api.StatusSkipped && e.result.Status != api.StatusRejected
	}
	if first := slices.IndexFunc(c.checked, sent); first >= 0 && forcesNeedlessly(c) {
		result := &c.checked[first].result
		result.Hazards = append(result.Hazards, api.Hazard{Code: api.HazardNeedlessForce, Message: wording.Say(message.NeedlessForce.Reason())})
	}
}

// warnOfOrder marks the first object that comes too soon for each new CRD or Namespace.
// It is no refusal, since many pipelines apply those in a command of their own.
func warnOfOrder(c *change) {
	passed, warned := map[*entry]bool{}, map[*entry]bool{}
	for _, e := range c.checked {
		passed[e] = true
		needed, reason := c.definitions[e.ref.GroupKind()], message.BeforeItsCRD
		switch namespaces := c.byKey[kube.NamespaceKey(e.ref.Namespace)]; {
		case e.result.Cause == api.CauseNeedsCRD && e.unserved:
		case e.result.Cause == api.CauseNeedsNamespace && len(namespaces) > 0 && !passed[namespaces[0]]:
			needed, reason = namespaces[0], message.BeforeItsNamespace
		default:
			continue
		}
		if needed != nil && !needed.related && !warned[needed] && folderOf(needed) == folderOf(e) {
			evidence := message.Evidence{Deployer: c.tool.Describe().Title, File: needed.Source.File}
			warned[needed], e.result.Hazards = true, append(e.result.Hazards, api.Hazard{Code: api.HazardOrder, Line: e.Source.Line, Message: wording.Text(reason, evidence)})
		}
	}
}

// folderOf is what one command would be given. A folder of its own for CRDs shows that they are applied apart.
func folderOf(e *entry) string { return cmp.Or(e.Source.Root, path.Dir(e.Source.File)) }

// duplicateOf is where an object is defined before, or among the related manifests.
func duplicateOf(c *change, e *entry) (place string, found bool) {
	twins := c.byKey[e.ref.Key()]
	if len(twins) < 2 || e.Manifest == nil || e.Manifest.GetName() == "" || e.result.Status == api.StatusSkipped || known.IsHook(e.Manifest) {
		return "", false
	}
	twin := twins[0]
	if twin == e {
		twin = twins[1]
	}
	switch {
	case twins[0] == e && !twin.related:
		return "", false
	case twin.Source.Root != e.Source.Root && twin.Source.Root != "":
		return twin.Source.Root, true
	case twin.Source.Line > 0:
		return fmt.Sprintf("%s:%d", twin.Source.File, twin.Source.Line), true
	}
	return twin.Source.File, true
}

// forcesNeedlessly is true only when the whole deploy was checked, since any other object might need the force.
func forcesNeedlessly(c *change) bool {
	unsent := func(o model.Object) bool { return o.Source.File != "" && o.Source.Root == c.checked[0].Source.Root }
	mayNeed := func(e *entry) bool {
		return e.result.Status == api.StatusConflict || e.result.Status == api.StatusUnchecked
	}
	return c.unit.Apply.Force && !c.tool.Describe().Forces && !slices.ContainsFunc(c.unit.Related, unsent) && !slices.ContainsFunc(c.checked, mayNeed)
}
