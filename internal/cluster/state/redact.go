package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Provenances is what a snapshot's units know of the objects in its copy.
type Provenances interface {
	// Of is asked about each live object, recorded manifest and outline.
	// The key has the namespace that it is deployed to.
	Of(key kube.Key, object *unstructured.Unstructured) redact.Provenance
	// OfRelease is for the manifests in a release's record, which have none of Helm's labels and annotations.
	OfRelease(namespace, name string) redact.Provenance
}

// redaction takes all that a copy holds through one Store.
type redaction struct {
	*State
	store *redact.Store
	from  Provenances
	// live has each object that was seen, whole or in outline, and hidden those whose names are not kept.
	live   map[kube.Key]*unstructured.Unstructured
	hidden sets.Set[kube.Key]
}

// Redacted is the state as a snapshot may keep it, with the outlines. It is the only kind of state that can be written.
func (s *State) Redacted(store *redact.Store, from Provenances, outlines []outline.Answer) *State {
	r := &redaction{State: s, store: store, from: from, live: maps.Clone(s.index), hidden: sets.New[kube.Key]()}
	for _, answer := range outlines {
		for _, each := range answer.Outlines {
			r.live[each.Key()] = cmp.Or(r.live[each.Key()], each.Object)
		}
	}
	maps.Copy(r.live, s.writers)
	r.findHiddenNames(outlines)

	kept := &State{Time: s.Time, Catalog: s.Catalog, Context: s.Context, Rules: s.Rules, Census: s.Census}
	kept.Covers = seq.Where(s.Covers, func(covered Coverage) bool { return !r.hidesName(covered.key()) })
	r.keepObjects(kept)
	r.keepReleases(kept)
	if outlines != nil {
		r.keepOutlines(kept, outlines)
	}
	isKept := sets.New(seq.Map(kept.Objects, kube.KeyOf)...).Has
	kept.Witnesses = seq.Where(s.Witnesses, func(each witness.Witness) bool {
		return isKept(each.Of) && !r.hidesName(each.By)
	})
	kept.SecretsRedacted = true
	return kept
}

// maxOwners bounds the way up from an object to the one that was deployed, since owners may form a ring.
const maxOwners = 8

// provenance lets an object inherit its owners' secret input, since a controller copies its own object's fields.
func (r *redaction) provenance(object *unstructured.Unstructured, depth int) redact.Provenance {
	from := r.from.Of(kube.KeyOf(object), object)
	for _, key := range (outline.Outline{Object: object}).Owners() {
		owner := cmp.Or(r.live[key], r.live[kube.Key{GroupKind: key.GroupKind, Name: key.Name}], key.Stub(""))
		if depth < maxOwners && from.Manifest == nil && !from.HasSecretInput {
			above := r.provenance(owner, depth+1)
			from.HasSecretInput, from.Words = above.HasSecretInput, above.Words
		}
	}
	return from
}

func (r *redaction) ofRecorded(release kube.Key, manifest *unstructured.Unstructured, home string) redact.Provenance {
	from, whole := r.from.Of(kube.KeyIn(manifest, home), manifest), r.from.OfRelease(release.Namespace, release.Name)
	from.HasSecretInput = from.HasSecretInput || whole.HasSecretInput
	if whole.Words != nil {
		from.Words = whole.Words
	}
	return from
}

// findHiddenNames goes first, since any object may refer to one that is left out.
func (r *redaction) findHiddenNames(outlines []outline.Answer) {
	judge := func(key kube.Key, from redact.Provenance) {
		// A CRD is named after its kind, which the snapshot lists anyway.
		if key.GroupKind != outline.Release && key.GroupKind != kube.CRD && r.store.HidesName(key, from) {
			r.hidden.Insert(key)
		}
	}
	for _, release := range r.Releases {
		for _, manifest := range slices.Concat(release.Manifests, release.Audited) {
			judge(kube.KeyIn(manifest, release.home()), r.ofRecorded(release.key(), manifest, release.home()))
		}
	}
	for _, each := range seq.Flat(outlines, func(answer outline.Answer) []outline.Outline { return answer.Outlines }) {
		for _, member := range each.Members {
			judge(kube.KeyIn(member, each.Key().Namespace), r.ofRecorded(each.Key(), member, each.Key().Namespace))
		}
	}
	keys := slices.SortedFunc(maps.Keys(r.live), kube.CompareKeys)
	for _, key := range keys {
		from := r.provenance(r.live[key], 0)
		if outline.IsByproduct(r.live[key]) { // its name is its owner's with a hash, or the same in every cluster
			from = redact.Provenance{}
		}
		judge(key, from)
		if from.IsDeclaration {
			r.store.Object(r.live[key], from) // its inventory may name objects that are gone
		}
	}
	// An object may be named after one that came later, as a claim is after its StatefulSet.
	for _, key := range keys {
		judge(key, redact.Provenance{Manifest: r.from.Of(key, r.live[key]).Manifest})
	}
}

func (r *redaction) hidesName(key kube.Key) bool {
	if _, isSeen := r.live[key]; isSeen || key.GroupKind == kube.CRD || r.hidden.Has(key) {
		return r.hidden.Has(key)
	}
	return r.store.HidesName(key, redact.Provenance{Manifest: r.from.Of(key, key.Stub("")).Manifest})
}

// keepObjects leaves a gap for each object that it takes out, so that a check finds it unknown, and not absent.
func (r *redaction) keepObjects(kept *State) {
	gaps := sets.New[kube.Key]()
	kept.Objects = []*unstructured.Unstructured{}
	for _, key := range slices.SortedFunc(maps.Keys(r.index), kube.CompareKeys) {
		object := r.index[key]
		from := r.provenance(object, 0)
		stored, hasStandIns := r.store.Object(object, from)
		// With no render to compare, even a number may be from a Secret. Other objects need the kinds that are spared.
		isUntraced := from.HasSecretInput && from.Manifest == nil && from.Words == nil &&
			key.GroupKind != kube.Secret && !kube.IsFoundation(key.GroupKind)
		isBrokenRule := admission.IsRule(key.GroupKind) && (isUntraced || !isSameBelowMetadata(stored, object))
		switch {
		case r.hidden.Has(key), isBrokenRule:
			if namespace := kube.NamespaceKey(key.Namespace); !r.hidesName(namespace) {
				gaps.Insert(key.Collection())
			}
		case isUntraced:
			gaps.Insert(key)
		default:
			kept.Objects = append(kept.Objects, r.withRecord(stored, object, from))
			if hasStandIns {
				kept.StandIns = append(kept.StandIns, key)
			}
		}
	}
	kept.Covers = slices.DeleteFunc(kept.Covers, func(covered Coverage) bool {
		key := covered.key()
		return gaps.Has(key) || (r.index[key] != nil && gaps.Has(key.Collection()))
	})
	for key := range gaps {
		kept.Covers = append(kept.Covers, coverageFor(key, message.KeptOutOfSnapshot.Problem()))
	}
	// What was asked for by name and is absent stays known, although its collection has a gap now.
	isCovered := sets.New(seq.Map(kept.Covers, Coverage.key)...).Has
	for _, key := range seq.Map(r.Asked(), kube.Ref.Key) {
		isAbsent := key.Name != "" && r.index[key] == nil && r.Gap(key) == nil
		if isAbsent && gaps.Has(key.Collection()) && !isCovered(key) && !r.hidesName(key) {
			kept.Covers = append(kept.Covers, coverageFor(key, nil))
		}
	}
}

func isSameBelowMetadata(stored, object *unstructured.Unstructured) bool {
	for section, value := range object.Object {
		if section != "metadata" && section != "status" && !reflect.DeepEqual(stored.Object[section], value) {
			return false
		}
	}
	return true
}

// keepReleases leaves out the manifests with hidden names. The release's outline tells a check that there were more.
func (r *redaction) keepReleases(kept *State) {
	for _, release := range r.Releases {
		isWhole := true
		keep := func(manifest *unstructured.Unstructured) (*unstructured.Unstructured, bool) {
			key := kube.KeyIn(manifest, release.home())
			if r.hidden.Has(key) {
				isWhole = false
				return nil, false
			}
			stored, _ := r.store.Object(manifest, r.ofRecorded(release.key(), manifest, release.home()))
			return r.withDifferences(stored, manifest, key), true
		}
		release.Manifests, release.Audited = seq.Pick(release.Manifests, keep), seq.Pick(release.Audited, keep)
		slices.SortFunc(release.Manifests, func(a, b *unstructured.Unstructured) int {
			return kube.CompareKeys(kube.KeyOf(a), kube.KeyOf(b))
		})
		release.ReadsSecret = r.from.OfRelease(release.Namespace, release.Name).HasSecretInput
		if !release.ReadsSecret {
			release.PlainNames = nil
		}
		kept.Releases = append(kept.Releases, release)
		if !isWhole {
			kept.PartialReleases = append(kept.PartialReleases, release)
		}
	}
}
