package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// maxSiblings bounds the objects that are decoded to see what else a manager holds.
const maxSiblings = 20

// lookAround gathers what other objects say about the owners whose names leave a doubt.
func (p probe) lookAround(ctx context.Context, o *observation) {
	if o.Live == nil {
		return
	}
	doubtful := seq.Where(o.conflicts, func(c *conflict) bool {
		return (c.manager.Class == managedfields.Unknown || c.manager.Verb != "") && !c.manager.Custom && (!c.scales() || o.autoscaler == "")
	})
	for _, c := range seq.Unique(doubtful, func(c *conflict) managedfields.Owner { return c.owner }) {
		o.witnesses = slices.Concat(o.witnesses, witness.Among(o.change.mayWrite(), o.Live, c.owner), p.witnesses(ctx, o.Live, c.owner))
	}
	o.siblings = map[claim]int{}
	for _, c := range doubtful[:min(len(doubtful), maxRepeats)] {
		for key, entry := range o.change.holdings(c.owner) {
			if key != o.Key && slices.ContainsFunc(entry.Leaves(), func(path fields.Path) bool { return fields.SameShape(path, c.path) }) {
				o.siblings[claim{c.Field, c.owner}]++
			}
		}
	}
}

func (p probe) witnesses(ctx context.Context, live *unstructured.Unstructured, owner managedfields.Owner) []witness.Witness {
	if ask := p.server.Copy.Witnesses; ask != nil {
		return seq.Map(ask(live, owner), func(by kube.Key) witness.Witness {
			return witness.Witness{Of: kube.KeyOf(live), Manager: owner.Manager, By: by}
		})
	}
	return witness.InCluster(p.server.Catalog, witness.On(ctx, p.server), live, owner)
}

// writersAmong are the manifests that could be a witness.
func writersAmong(c *change) []*unstructured.Unstructured {
	return seq.Where(model.Manifests(slices.Concat(c.unit.Objects, c.unit.Related)), func(manifest *unstructured.Unstructured) bool {
		group := kube.KeyOf(manifest).Group
		return group == "batch" || kube.MayBeCustom(group)
	})
}

// holdings gives the owner's entries in the unit's live objects.
func (c *change) holdings(owner managedfields.Owner) map[kube.Key]*managedfields.Entry {
	// An entry parses its fields on first use, so each caller gets its own.
	found := map[kube.Key]*managedfields.Entry{}
	for _, live := range seq.Once(&c.writtenBy, owner.Manager, func() []*unstructured.Unstructured { return c.decodeWrittenBy(owner.Manager) }) {
		if entry := managedfields.EntriesOf(live).Find(owner); entry != nil {
			found[kube.KeyOf(live)] = entry
		}
	}
	return found
}

func (c *change) decodeWrittenBy(manager string) (objects []*unstructured.Unstructured) {
	name, _ := json.Marshal(manager) // a string always encodes
	mark := append([]byte(`"manager":`), name...)
	for index, read := range c.reads {
		if len(objects) <= maxSiblings && bytes.Contains(read.Body, mark) {
			live, _ := read.Object(c.refs[index]) // it is reported when it is checked
			objects = append(objects, live)
		}
	}
	return objects
}
