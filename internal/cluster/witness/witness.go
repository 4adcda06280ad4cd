// Package witness finds the object behind a field manager: a job whose script writes to another object,
// or an operator's own object that points at it.
package witness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Witness says that By makes Manager write to Of.
type Witness struct {
	Of      kube.Key `json:"of"`
	Manager string   `json:"manager"`
	By      kube.Key `json:"by"`
}

// IsScript tells a job from an operator's object.
func (w Witness) IsScript() bool { return !kube.MayBeCustom(w.By.Group) }

// Lister gives a collection, or nothing if it cannot be read.
type Lister func(collection kube.Ref) []*unstructured.Unstructured

// On lists from a server.
func On(ctx context.Context, server *apiserver.Server) Lister {
	return func(collection kube.Ref) []*unstructured.Unstructured {
		objects, _ := server.List(ctx, collection, "") // the advice then rests on the other clues
		return objects
	}
}

var (
	cronJob = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	job     = schema.GroupKind{Group: "batch", Kind: "Job"}
	scaler  = regexp.MustCompile(`(?i)scaler$`)
)

// maxKinds bounds the lists for one manager, whose API group may have hundreds of kinds.
const maxKinds = 8

// InCluster looks among the kinds that the owner's name suggests, in the object's namespace.
func InCluster(
	catalog *kube.Catalog, list Lister, live *unstructured.Unstructured, owner managedfields.Owner,
) []Witness {
	manager := managedfields.Identify(owner)
	mayBeOperator := manager.Class == managedfields.Unknown && owner.Operation == managedfields.Update
	if manager.Verb == "" && !mayBeOperator {
		return nil
	}
	kinds := seq.Where(seq.Unique(catalog.Resources, kube.Resource.GroupKind), func(resource kube.Resource) bool {
		if manager.Verb != "" {
			return resource.GroupKind() == cronJob || resource.GroupKind() == job
		}
		return !resource.Virtual && isOperators(resource.GroupKind(), owner)
	})
	listed := seq.Flat(kinds[:min(len(kinds), maxKinds)], func(resource kube.Resource) []*unstructured.Unstructured {
		return list(resource.Ref(live.GetNamespace(), ""))
	})
	return Among(seq.Where(listed, runsAgain), live, owner)
}

// isOperators reports whether the kind may belong to the operator behind the field manager.
func isOperators(kind schema.GroupKind, owner managedfields.Owner) bool {
	if !kube.MayBeCustom(kind.Group) {
		return false
	}
	return scaler.MatchString(kind.Kind) || managedfields.IsNamedIn(owner.Manager, kind.Kind+" "+kind.Group)
}

// runsAgain reports whether the object may write again. A Job runs only once, unless it is a deployer's hook.
func runsAgain(object *unstructured.Unstructured) bool {
	isHook := false
	for key := range object.GetAnnotations() {
		isHook = isHook || strings.HasSuffix(key, "/hook")
	}
	return isHook || kube.KeyOf(object).GroupKind != job
}

// Among picks the witnesses from the candidates. One with no namespace is taken to be in the object's.
func Among(
	candidates []*unstructured.Unstructured, live *unstructured.Unstructured, owner managedfields.Owner,
) []Witness {
	of, verb := kube.KeyOf(live), managedfields.Identify(owner).Verb
	return seq.Pick(candidates, func(candidate *unstructured.Unstructured) (Witness, bool) {
		found := Witness{Of: of, Manager: owner.Manager, By: kube.KeyOf(candidate)}
		isBeside := of.Namespace == "" || kube.KeyIn(candidate, of.Namespace).Namespace == of.Namespace
		switch kind := found.By.GroupKind; {
		case kind == of.GroupKind && found.By.Name == of.Name, fields.Or(candidate.Object, false, "spec", "suspend"):
			return found, false
		case verb != "" && (kind == cronJob || kind == job):
			return found, scripts(commandsIn(candidate.Object["spec"]), verb, live, isBeside)
		}
		mayBeOperator := verb == "" && isBeside && isOperators(found.By.GroupKind, owner)
		return found, mayBeOperator && refersTo(candidate.Object["spec"], "", of)
	})
}

// commandsIn joins the images, commands and variables of a job's containers.
func commandsIn(node any) (text string) {
	switch node := node.(type) {
	case map[string]any:
		if node["image"] != nil {
			return fmt.Sprintln(node["image"], node["command"], node["args"], node["env"])
		}
		for _, child := range node {
			text += commandsIn(child)
		}
	case []any:
		text = strings.Join(seq.Map(node, commandsIn), "")
	}
	return text
}

var separators = regexp.MustCompile(`[^\w.-]+`)

// scripts reports whether the commands have kubectl, the verb, and the object's name or a selector for it.
func scripts(commands, verb string, live *unstructured.Unstructured, isBeside bool) bool {
	words := separators.Split(commands, -1)
	isMeant := slices.Contains(words, live.GetName()) || slices.Contains(words, "--all")
	for key, value := range live.GetLabels() {
		isMeant = isMeant || strings.Contains(commands, key+"="+value)
	}
	runsVerb := slices.Contains(words, "kubectl") && slices.Contains(words, verb)
	reachesNamespace := isBeside || slices.Contains(words, live.GetNamespace())
	return runsVerb && isMeant && reachesNamespace
}

// refersTo looks for a reference with the object's kind and name, or for its name under a key that has its kind,
// such as stableService.
func refersTo(node any, key string, of kube.Key) bool {
	isOfKind := strings.Contains(strings.ToLower(key), strings.ToLower(of.Kind))
	switch node := node.(type) {
	case map[string]any:
		found := node["name"] == of.Name && (node["kind"] == of.Kind || (node["kind"] == nil && isOfKind))
		for name, child := range node {
			found = found || refersTo(child, name, of)
		}
		return found
	case []any:
		return slices.ContainsFunc(node, func(item any) bool { return refersTo(item, key, of) })
	}
	return isOfKind && node == of.Name
}
