package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Unit finds the hazards that no single object shows. The objects go with the unit's own, and the findings are by
// the position of their object.
func Unit(u *model.Unit, objects []finding.Object) map[int][]*finding.Finding {
	found := map[int][]*finding.Finding{}
	if u.Drift {
		return found
	}
	all := manifestsOf(u, objects)
	for _, rule := range []func(*model.Unit, []manifest) map[int]*finding.Finding{duplicates, order, needlessForce} {
		for index, each := range rule(u, all) {
			found[index] = append(found[index], each)
		}
	}
	return found
}

// manifest is one of a unit's objects with what became of it, or one that is only related and has no Status.
type manifest struct {
	model.Object
	key                  kube.Key
	status               api.Status
	isRelated, kindIsNew bool
}

// manifestsOf gives the unit's own manifests, and then the related ones.
func manifestsOf(u *model.Unit, objects []finding.Object) (all []manifest) {
	isClusterScoped := map[schema.GroupKind]bool{kube.Namespace: true, kube.CRD: true}
	for index, object := range objects {
		key := object.Key()
		each := manifest{Object: u.Objects[index], key: key, status: object.Status, kindIsNew: object.KindIsNew}
		all = append(all, each)
		isClusterScoped[key.GroupKind] = key.Namespace == ""
	}
	for _, object := range seq.Where(u.Related, func(object model.Object) bool { return object.Manifest != nil }) {
		key := kube.KeyOf(object.Manifest)
		key.Namespace = cmp.Or(key.Namespace, u.Namespace)
		if isClusterScoped[key.GroupKind] {
			key.Namespace = ""
		}
		all = append(all, manifest{Object: object, key: key, isRelated: true})
	}
	return all
}

func unitHazard(code api.HazardCode, line int, reason message.Reason) *finding.Finding {
	return &finding.Finding{Sort: finding.SortHazard, Code: string(code), Line: line, Reasons: message.Given(reason)}
}

// duplicates finds an object that is defined before, or among the related manifests.
func duplicates(_ *model.Unit, all []manifest) map[int]*finding.Finding {
	found, positions := map[int]*finding.Finding{}, map[kube.Key][]int{}
	for index, each := range all {
		if each.Manifest != nil && each.Manifest.GetName() != "" {
			positions[each.key] = append(positions[each.key], index)
		}
	}
	for _, twins := range positions {
		for rank, index := range twins {
			each, twin := all[index], all[twins[0]]
			if rank == 0 && len(twins) > 1 {
				twin = all[twins[1]]
			}
			isRepeat := rank > 0 || twin.isRelated
			if isRepeat && !each.isRelated && each.status != api.StatusSkipped && !known.IsHook(each.Manifest) {
				reason := message.Duplicate.With(message.Evidence{File: placeOfTwin(twin.Source, each.Source)})
				found[index] = unitHazard(api.HazardDuplicate, each.Source.Line, reason)
			}
		}
	}
	return found
}

func placeOfTwin(twin, own api.Source) string {
	switch {
	case twin.Root != own.Root && twin.Root != "":
		return twin.Root
	case twin.Line > 0:
		return fmt.Sprintf("%s:%d", twin.File, twin.Line)
	}
	return twin.File
}

// order finds the first object that comes too soon for each new CRD or Namespace.
// It is no refusal, since many pipelines apply those in a command of their own, as a folder of their own shows.
func order(u *model.Unit, all []manifest) map[int]*finding.Finding {
	profile := known.Find(u.Deployer).Describe()
	if !profile.InOrder {
		return nil
	}
	definitions, namespaces := map[schema.GroupKind]int{}, map[string]int{}
	for index, each := range slices.Backward(all) { // so that the first of two stays
		for _, resource := range kube.Defined(each.Manifest) {
			definitions[resource.GroupKind()] = index
		}
		if each.key.GroupKind == kube.Namespace {
			namespaces[each.key.Name] = index
		}
	}
	found, warned := map[int]*finding.Finding{}, sets.New[int]()
	for index, each := range all {
		needed, isInUnit := definitions[each.key.GroupKind]
		code := message.BeforeItsCRD
		if !each.kindIsNew {
			needed, isInUnit = namespaces[each.key.Namespace]
			code = message.BeforeItsNamespace
			isInUnit = isInUnit && needed > index && all[needed].status == api.StatusCreated
		}
		if each.isRelated || each.status == api.StatusSkipped {
			continue
		}
		if !isInUnit || all[needed].isRelated || warned.Has(needed) || all[needed].Folder() != each.Folder() {
			continue
		}
		warned.Insert(needed)
		reason := code.With(message.Evidence{Deployer: profile.Title, File: all[needed].Source.File})
		found[index] = unitHazard(api.HazardOrder, each.Source.Line, reason)
	}
	return found
}

// needlessForce finds a standing force that takes nothing. That is certain only when the whole deploy was checked,
// since any other object might need it.
func needlessForce(u *model.Unit, all []manifest) map[int]*finding.Finding {
	if !u.Apply.Force || known.Find(u.Deployer).Describe().Forces {
		return nil
	}
	first := slices.IndexFunc(all, func(each manifest) bool {
		return !each.isRelated && each.status != api.StatusSkipped && each.status != api.StatusRejected
	})
	if first < 0 {
		return nil
	}
	mayNeedIt := func(each manifest) bool {
		return each.status == api.StatusConflict || each.status == api.StatusUnchecked
	}
	isUnsent := func(object model.Object) bool {
		return object.Source.File != "" && object.Source.Root == all[0].Source.Root
	}
	if slices.ContainsFunc(all, mayNeedIt) || slices.ContainsFunc(u.Related, isUnsent) {
		return nil
	}
	return map[int]*finding.Finding{first: unitHazard(api.HazardNeedlessForce, 0, message.NeedlessForce.Reason())}
}
