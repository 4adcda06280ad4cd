package flow

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/analyze/diff"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/remedy/edit"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict/coverage"
)

// task is one unit on its way through the flow.
type task struct {
	coverage.Unit
	// sent is the part of the unit that is deployed, and positions are those of its objects in the whole.
	sent      *model.Unit
	positions []int

	// found is nil until the unit is done.
	found *finding.Run
	// pruned has the objects that the deployer has decided on.
	pruned map[kube.Key]model.Pruning
	// subjects go with the objects that are sent.
	subjects []diff.Subject
	// byNamespace has its manifests, once they are asked for.
	byNamespace map[string][]*unstructured.Unstructured
	// needs are the proven cedes, by the position of their object in the unit.
	needs map[int]*edit.Need
	// ownApprovals name the objects that pass only through a rule that the base lacks.
	ownApprovals []string
	err          error
}

func unitsOf(tasks []*task) []coverage.Unit {
	return seq.Map(tasks, func(t *task) coverage.Unit { return t.Unit })
}

func firstError(tasks []*task) error {
	return cmp.Or(seq.Map(tasks, func(t *task) error { return discover.About(t.Spec.Name, t.Named, t.err) })...)
}
