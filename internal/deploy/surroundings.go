package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	// maxSiblings bounds the objects that are decoded to see what else a manager holds.
	maxSiblings = 20
	// maxCompared bounds how many of one object's conflicts are looked for in its siblings.
	// Without it, the cost would grow by the square.
	maxCompared = 50
)

// lookAround gathers what other objects say about the owners whose names leave a doubt.
func (p Probe) lookAround(ctx context.Context, o *observation) {
	if o.Before == nil {
		return
	}
	var witnesses []witness.Witness
	asked, compared := sets.New[managedfields.Owner](), 0
	for index, c := range o.Conflicts {
		isUnsure := (c.Manager.Class == managedfields.Unknown || c.Manager.Verb != "") && !c.Manager.Custom
		if !isUnsure || (c.Scales() && o.Autoscaler != "") {
			continue
		}
		if !asked.Has(c.Owner) {
			asked.Insert(c.Owner)
			inChange := witness.Among(o.batch.mayWrite(), o.Before, c.Owner)
			witnesses = slices.Concat(witnesses, inChange, p.witnesses(ctx, o.Before, c.Owner))
		}
		if compared++; compared <= maxCompared {
			o.Conflicts[index].Siblings = siblingsOf(o, c)
		}
	}
	for index, c := range o.Conflicts {
		first := seq.First(witnesses, func(each witness.Witness) bool { return each.Manager == c.Owner.Manager })
		if first.Manager != "" {
			o.Conflicts[index].Witness, o.Conflicts[index].WitnessIsScript = first.By, first.IsScript()
		}
	}
}

func siblingsOf(o *observation, c model.Conflict) (siblings int) {
	isAlike := func(path fields.Path) bool { return fields.SameShape(path, c.Path) }
	for key, entry := range o.batch.holdings(c.Owner) {
		if key != o.Key() && slices.ContainsFunc(entry.Leaves(), isAlike) {
			siblings++
		}
	}
	return siblings
}

func (p Probe) witnesses(
	ctx context.Context, live *unstructured.Unstructured, owner managedfields.Owner,
) []witness.Witness {
	if ask := p.batch.server.Copy.Witnesses; ask != nil {
		return seq.Map(ask(live, owner), func(by kube.Key) witness.Witness {
			return witness.Witness{Of: kube.KeyOf(live), Manager: owner.Manager, By: by}
		})
	}
	return witness.InCluster(p.batch.server.Catalog, witness.On(ctx, p.batch.server), live, owner)
}

// writersAmong are the manifests that could be a witness.
func writersAmong(c *batch) []*unstructured.Unstructured {
	manifests := model.Manifests(slices.Concat(c.unit.Objects, c.unit.Related))
	return seq.Where(manifests, func(manifest *unstructured.Unstructured) bool {
		group := kube.KeyOf(manifest).Group
		return group == "batch" || kube.MayBeCustom(group)
	})
}

// holdings gives the owner's entries in the unit's live objects.
func (c *batch) holdings(owner managedfields.Owner) map[kube.Key]*managedfields.Entry {
	// An entry parses its fields on first use, so each caller gets its own.
	found := map[kube.Key]*managedfields.Entry{}
	decode := func() []*unstructured.Unstructured { return c.decodeWrittenBy(owner.Manager) }
	for _, live := range seq.Once(&c.writtenBy, owner.Manager, decode) {
		if entry := managedfields.EntriesOf(live).Find(owner); entry != nil {
			found[kube.KeyOf(live)] = entry
		}
	}
	return found
}

func (c *batch) decodeWrittenBy(manager string) (objects []*unstructured.Unstructured) {
	name, _ := json.Marshal(manager) // a string always encodes
	mark := append([]byte(`"manager":`), name...)
	for _, e := range c.checked {
		if len(objects) <= maxSiblings && bytes.Contains(e.live.Body, mark) {
			live, _ := e.live.Object(e.ref) // it is reported when it is checked
			objects = append(objects, live)
		}
	}
	return objects
}
