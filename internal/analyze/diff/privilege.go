package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// The settings here are those of https://kubernetes.io/docs/concepts/security/pod-security-standards/.

// setting is one that a Pod has, or one of its containers.
type setting struct {
	container, name string
	// value is nil for a switch that is on.
	value any
}

// podSpecPaths are where a Pod, a workload and a CronJob have their Pod's spec. An operator's object often has
// the same settings in one of these places.
var podSpecPaths = []fields.Path{
	fields.Named("spec", "jobTemplate", "spec", "template", "spec"),
	fields.Named("spec", "template", "spec"),
	fields.Named("spec"),
}

func podSpecOf(object *unstructured.Unstructured) any {
	if object == nil || kube.KeyOf(object).GroupKind == kube.CRD {
		return nil
	}
	return fields.At(object, seq.First(podSpecPaths, func(path fields.Path) bool {
		return fields.At(object, path) != nil
	}))
}

func containersOf(pod any) []any {
	return slices.Concat(fields.Or[[]any](pod, nil, "initContainers"), fields.Or[[]any](pod, nil, "containers"))
}

// security reads a container's securityContext. What it leaves unset, it takes from the Pod's.
func security(pod, container any, names ...string) any {
	names = append([]string{"securityContext"}, names...)
	if own := fields.Or[any](container, nil, names...); own != nil {
		return own
	}
	return fields.Or[any](pod, nil, names...)
}

func privilegesOf(object *unstructured.Unstructured) (found []setting) {
	pod := podSpecOf(object)
	for _, container := range containersOf(pod) {
		add := func(name string, value any) {
			found = append(found, setting{fields.Or(container, "", "name"), name, value})
		}
		for _, name := range []string{"privileged", "allowPrivilegeEscalation"} {
			if security(pod, container, name) == true {
				add(name+": true", nil)
			}
		}
		if fields.Equal(security(pod, container, "runAsUser"), int64(0)) {
			add("runAsUser: 0", nil)
		}
		if security(pod, container, "procMount") == "Unmasked" {
			add("procMount: Unmasked", nil)
		}
		for _, profile := range []string{"seccompProfile", "appArmorProfile"} {
			if security(pod, container, profile, "type") == "Unconfined" {
				add(profile+": Unconfined", nil)
			}
		}
		for _, capability := range fields.Items(security(pod, container, "capabilities", "add")) {
			add("capability", capability)
		}
	}
	return found
}

func restrictionsOf(object *unstructured.Unstructured) (found []setting) {
	pod := podSpecOf(object)
	for _, container := range containersOf(pod) {
		dropped := fields.Items(security(pod, container, "capabilities", "drop"))
		for name, isSet := range map[string]bool{
			"runAsNonRoot: true":              security(pod, container, "runAsNonRoot") == true,
			"allowPrivilegeEscalation: false": security(pod, container, "allowPrivilegeEscalation") == false,
			"drop: [ALL]":                     slices.Contains(dropped, "ALL") || slices.Contains(dropped, "all"),
		} {
			if isSet {
				found = append(found, setting{container: fields.Or(container, "", "name"), name: name})
			}
		}
	}
	return found
}

func hostAccessOf(object *unstructured.Unstructured) (found []setting) {
	pod := podSpecOf(object)
	for _, name := range []string{"hostNetwork", "hostPID", "hostIPC"} {
		if fields.Or(pod, false, name) {
			found = append(found, setting{name: name + ": true"})
		}
	}
	for _, volume := range fields.Or[[]any](pod, nil, "volumes") {
		if path := fields.Or(volume, "", "hostPath", "path"); path != "" {
			found = append(found, setting{name: "hostPath", value: path})
		}
	}
	for _, container := range containersOf(pod) {
		for _, port := range fields.Or[[]any](container, nil, "ports") {
			if number := fields.Or[int64](port, 0, "hostPort"); number != 0 {
				found = append(found, setting{name: "hostPort", value: number})
			}
		}
	}
	return found
}

// namesBeyond words the settings that the others lack.
func (d comparison) namesBeyond(settings, others []setting) message.Evidence {
	names := seq.Pick(settings, func(each setting) (string, bool) {
		isKnown := slices.ContainsFunc(others, func(other setting) bool {
			return other.container == each.container && other.name == each.name && fields.Equal(other.value, each.value)
		})
		// A number is shown wherever it stands, and only its own place could tell that it comes from a Secret.
		if _, isNumber := each.value.(int64); each.value == nil || (isNumber && d.Sensitive.IsMasked()) {
			return each.name, !isKnown
		}
		return each.name + " " + d.text(fields.Named(each.name), each.value), !isKnown
	})
	return message.Evidence{Names: seq.Set(names)}
}

func newPrivilege(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	evidence := d.namesBeyond(privilegesOf(to), privilegesOf(from))
	return markOf(api.MarkPrivilege, message.GainsPrivilege, evidence), len(evidence.Names) > 0
}

func lostRestriction(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	staying := seq.Map(containersOf(podSpecOf(to)), func(each any) string { return fields.Or(each, "", "name") })
	had := seq.Where(restrictionsOf(from), func(each setting) bool { return slices.Contains(staying, each.container) })
	evidence := d.namesBeyond(had, restrictionsOf(to))
	return markOf(api.MarkPrivilege, message.LosesRestriction, evidence), len(evidence.Names) > 0
}

func newHostAccess(d comparison, from, to *unstructured.Unstructured) (finding.Mark, bool) {
	evidence := d.namesBeyond(hostAccessOf(to), hostAccessOf(from))
	return markOf(api.MarkHostAccess, message.GainsHostAccess, evidence), len(evidence.Names) > 0
}
