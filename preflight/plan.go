package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployers"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
)

// entry is one input on its way to a result. An empty result.Status means that it is still open.
type entry struct {
	Object
	ref    kube.Ref
	stored kube.Read
	result ObjectResult
	// redefines is set on a CRD whose spec the deploy would change.
	redefines bool
	// isRelated is set on an object that is only evidence.
	isRelated bool
}

// change indexes the manifests of the whole change, checked or only related.
type change struct {
	entries map[kube.Key][]*entry
	// definitions are the CRDs by the kind that they define.
	definitions map[schema.GroupKind]*entry
}

func isFoundation(kind schema.GroupKind) bool { return kind == kube.Namespace || kind == kube.CRD }

// plan gives each object its address, and settles those that need no request.
func (c *checker) plan(objects []Object, unreachable *Problem) []*entry {
	c.change = change{entries: map[kube.Key][]*entry{}, definitions: map[schema.GroupKind]*entry{}}
	var entries []*entry
	defined := &kube.Catalog{}
	for index, object := range slices.Concat(objects, c.options.Related) {
		planned := &entry{Object: object, isRelated: index >= len(objects)}
		entries = append(entries, planned)
		if object.Manifest != nil && object.Manifest.GroupVersionKind().GroupKind() == kube.CRD {
			for _, resource := range kube.Defined(object.Manifest) {
				defined.Resources = append(defined.Resources, resource)
				c.change.definitions[resource.GroupKind()] = cmp.Or(c.change.definitions[resource.GroupKind()], planned)
			}
		}
	}

	for _, planned := range entries {
		planned.result = ObjectResult{Target: defaultTarget, File: planned.Source.File, Line: planned.Source.Line}
		manifest := planned.Manifest
		if manifest == nil {
			planned.settle(cmp.Or(planned.Problem, &Problem{Status: StatusRejected, Cause: CauseParse, Message: "The object has no manifest."}))
			continue
		}
		kind := manifest.GroupVersionKind()
		resource, served := c.catalog.Find(kind)
		inChange, isDefined := defined.Find(kind)
		if !served {
			resource = cmp.Or(inChange, kube.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespaced: manifest.GetNamespace() != ""})
		}
		planned.ref = resource.Ref(cmp.Or(manifest.GetNamespace(), c.options.Namespace), cmp.Or(manifest.GetName(), manifest.GetGenerateName()))
		key := planned.ref.Key()
		c.change.entries[key] = append(c.change.entries[key], planned)
		planned.result.APIVersion, planned.result.Kind = manifest.GetAPIVersion(), kind.Kind
		planned.result.Namespace, planned.result.Name = key.Namespace, key.Name

		if number, rule := c.findRule(ActionExclude, key, nil); number > 0 {
			planned.result.Rule = number
			planned.settle(&Problem{Status: StatusSkipped, Cause: CauseExcluded, Message: "A rule excludes it: " + rule.Reason})
		} else if problem := cmp.Or(planned.Problem, planned.inapplicable(), unreachable); problem != nil {
			planned.settle(problem)
		} else if !served {
			c.settleUnserved(planned, isDefined)
		}
	}
	return entries[:len(objects)]
}

func (e *entry) settle(problem *Problem) {
	e.result.Status, e.result.Cause, e.result.Message = problem.Status, problem.Cause, problem.Message
}

func (e *entry) settleMissing() {
	e.result.Status = StatusMissing
	e.result.Changes = []Change{{Type: ChangeMissing, Line: e.Source.Line, NextDeploy: DeployApplies}}
}

// inapplicable finds what no apply could send.
func (e *entry) inapplicable() *Problem {
	manifest := e.Manifest
	invalid := func(field, message string) *Problem {
		e.result.MessageLine = source.TextOf(e.Object).LineOf(fields.Named("metadata", field))
		return &Problem{Status: StatusRejected, Cause: CauseInvalid, Message: message}
	}
	namespace, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, "metadata", "namespace")
	_, namespaceIsText := namespace.(string)
	managedFields, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, "metadata", "managedFields")
	switch {
	case fields.Has(manifest.Object, fields.Named("sops", "mac")):
		return &Problem{Status: StatusSkipped, Cause: CauseEncrypted, Message: "It is encrypted with SOPS. To check it, decrypt it in an earlier step."}
	case manifest.GetName() == "" && manifest.GetGenerateName() != "" && deployers.IsHook(manifest):
		return &Problem{Status: StatusSkipped, Cause: CauseHook, Message: "This hook gets a new name on each run, so it has no owners to collide with."}
	case manifest.GetName() == "" && manifest.GetGenerateName() != "":
		return invalid("generateName", "It has only `metadata.generateName`, and an apply needs a name. Set `metadata.name`.")
	case manifest.GetName() == "":
		return invalid("name", "`metadata.name` is missing or is not text. Set it, in quotes if it looks like a number or a boolean.")
	case namespace != nil && !namespaceIsText:
		return invalid("namespace", "`metadata.namespace` is not text. Put it in quotes.")
	case len(content.IsPathSegmentName(manifest.GetName()))+len(content.IsPathSegmentName(manifest.GetNamespace())) > 0:
		return invalid("name", "A name or namespace cannot be `.` or `..`, or hold `/` or `%`. Rename it.")
	case managedFields != nil:
		return invalid("managedFields", "It has `metadata.managedFields`, which the server refuses in an apply. Delete that block; if this file is a dump of the cluster, pass it to `--state`.")
	}
	return nil
}

func (c *checker) settleUnserved(e *entry, definedInChange bool) {
	apiVersion, kind := e.result.APIVersion, e.result.Kind
	switch {
	case slices.Contains(c.catalog.Unavailable, apiVersion):
		e.settle(&Problem{Status: StatusUnchecked, Cause: CauseAPIUnavailable, Message: fmt.Sprintf("The server behind %s does not answer. See `kubectl get apiservices`.", plain.Code(apiVersion))})
	case c.options.Drift:
		e.settleMissing()
	case definedInChange:
		e.settle(&Problem{Status: StatusUnchecked, Cause: CauseNeedsCRD, Message: "Its CRD comes with this change, and a dry run cannot install it."})
	default:
		var others []string
		for _, resource := range c.catalog.Resources {
			if strings.EqualFold(resource.Kind, kind) {
				others = append(others, plain.Code(resource.APIVersion()+" "+resource.Kind))
			}
		}
		next := "Check the spelling, or install its CRD first."
		if len(others) > 0 {
			next = "Use " + strings.Join(others, " or ") + "."
		}
		e.settle(&Problem{Status: StatusRejected, Cause: CauseUnknownKind, Message: fmt.Sprintf("The cluster does not serve %s. %s", plain.Code(apiVersion+" "+kind), next)})
	}
}

// rejectTemplatedCRDs follows Helm, which looks up every kind before it applies anything but a new release's crds/.
func (c *checker) rejectTemplatedCRDs(entries []*entry) {
	for _, e := range entries {
		if !c.run.Releases || e.result.Cause != CauseNeedsCRD || e.Source.Renderer != RendererHelm {
			continue
		}
		if crd := c.change.definitions[e.ref.GroupKind()].Source; crd.Renderer == RendererHelm && (!crd.ChartCRD || c.run.Release.Exists) {
			e.settle(&Problem{Status: StatusRejected, Cause: CauseUnknownKind, Message: "Its CRD is not installed, and Helm installs one in time only from `crds/` on a first install. Apply the CRD before this deploy."})
		}
	}
}

// has reports whether the change holds the object.
func (c change) has(kind schema.GroupKind, namespace, name string) bool {
	return len(c.entries[kube.Key{GroupKind: kind, Namespace: namespace, Name: name}]) > 0
}

// blockedBy finds the Namespace or CRD of the same change that must be applied before the object can be checked.
func (c change) blockedBy(ref kube.Ref) *Problem {
	if isFoundation(ref.GroupKind()) {
		return nil
	}
	if definition := c.definitions[ref.GroupKind()]; definition != nil && definition.redefines {
		return &Problem{Status: StatusUnchecked, Cause: CauseNeedsCRD, Message: "Its CRD changes with this change, and a dry run cannot update it."}
	}
	for _, namespace := range c.entries[kube.Key{GroupKind: kube.Namespace, Name: ref.Namespace}] {
		if namespace.result.Status == StatusCreated {
			return needsNamespace
		}
	}
	return nil
}

var needsNamespace = &Problem{Status: StatusUnchecked, Cause: CauseNeedsNamespace, Message: "Its Namespace comes with this change, and a dry run cannot create it."}
