package deployers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// The marks by which Helm knows an object's release.
var (
	ReleaseName      = Mark{annotations, "meta.helm.sh/release-name"}
	ReleaseNamespace = Mark{annotations, "meta.helm.sh/release-namespace"}

	managedBy     = Mark{labels, "app.kubernetes.io/managed-by"}
	helmHook      = Mark{annotations, "helm.sh/hook"}
	helmHookClean = Mark{annotations, "helm.sh/hook-delete-policy"}
	helmMarks     = []Mark{ReleaseName, ReleaseNamespace, managedBy}
)

// Release is the Helm release that a run installs or upgrades.
type Release struct {
	Name, Namespace string
	Exists          bool
	// WasClientSide is the apply method of the last revision.
	WasClientSide bool
	// Manifests are the objects of the last revision, where its record could be read.
	Manifests     map[kube.Key]*unstructured.Unstructured
	TakeOwnership bool
	// Arguments are the flags that a pasted upgrade command must repeat.
	Arguments []string
}

// IsHook reports whether a deployer runs the object as a hook.
func IsHook(manifest *unstructured.Unstructured) bool {
	return helmHook.On(manifest) != "" || argoHook.On(manifest) != ""
}

func words(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
}

func treatHelm(run Run, object Subject, treatment *Treatment) {
	release := run.Release
	switch {
	case object.ChartCRD:
		clear(treatment.Metadata)
		if release.Exists {
			treatment.Skip = &Verdict{"helm-crds", "Helm applies `crds/` only when it installs a release, and this is an upgrade. Apply changes to it yourself."}
		} else if object.Live != nil && !run.ServerSide {
			treatment.Skip = &Verdict{"helm-crds", "A client-side install leaves a CRD that exists as it is."}
		}
		return
	case helmHook.On(object.Manifest) != "":
		treatHelmHook(run, object, treatment)
		return
	}

	treatment.Metadata[managedBy] = "Helm"
	if release.Name != "" {
		treatment.Metadata[ReleaseName] = release.Name
		treatment.Metadata[ReleaseNamespace] = release.Namespace
	}
	previous := cmp.Or(release.Manifests[object.Key], release.Manifests[kube.Key{GroupKind: object.Key.GroupKind, Name: object.Key.Name}])
	treatment.Previous = nil
	if previous != nil {
		treatment.Previous = previous.Object
		// Helm patches custom resources from the old manifest to the new, without looking at the live object.
		treatment.KeepsDrift = !run.ServerSide && !scheme.Scheme.Recognizes(object.Manifest.GroupVersionKind())
	} else if object.Live != nil && !release.TakeOwnership {
		treatment.Refuse = adoptionRefusal(release, object.Live)
	}
	if run.ServerSide && (release.WasClientSide || !release.Exists) {
		treatment.Absorbs = append(treatment.Absorbs, updateBy(run.FieldManager))
	}
}

func treatHelmHook(run Run, object Subject, treatment *Treatment) {
	clear(treatment.Metadata)
	treatment.Force = false // --force-conflicts does not reach hooks
	phase := "install"
	if run.Release.Exists {
		phase = "upgrade"
	}
	events, policies := words(helmHook.On(object.Manifest)), words(helmHookClean.On(object.Manifest))
	switch {
	case !slices.Contains(events, "pre-"+phase) && !slices.Contains(events, "post-"+phase):
		treatment.Skip = &Verdict{"hook", fmt.Sprintf("This hook does not run on an %s.", phase)}
	case len(policies) == 0 || slices.Contains(policies, "before-hook-creation"):
		treatment.Recreate = true
	case object.Live != nil && !run.ServerSide:
		treatment.Refuse = &Verdict{"hook-exists", "The hook's object is left from an earlier run, and client-side Helm can only create hooks. Add `before-hook-creation` to its `helm.sh/hook-delete-policy`."}
	}
}

func adoptionRefusal(release Release, live *unstructured.Unstructured) *Verdict {
	name, namespace := ReleaseName.On(live), ReleaseNamespace.On(live)
	if managedBy.On(live) == "Helm" && name != "" && name == release.Name && namespace == release.Namespace {
		return nil
	}
	problem := "it lacks Helm's label and annotations"
	if name != "" && (name != release.Name || namespace != release.Namespace) {
		problem = fmt.Sprintf("it belongs to the release %s and this is %s", plain.Code(namespace+"/"+name), plain.Code(release.Namespace+"/"+release.Name))
	}
	return &Verdict{"not-adoptable", "The object exists, and Helm refuses to adopt it (invalid ownership metadata): " + problem +
		". Check `--release` and `--namespace`, or deploy and check with `--take-ownership`."}
}

func helmForce(run Run, object Subject) string {
	chart := "CHART"
	if object.Source == Chart {
		chart = object.Root
	}
	command := append([]string{"helm", "upgrade", "--install", cmp.Or(run.Release.Name, "RELEASE"), chart, "-n", run.Release.Namespace}, run.Release.Arguments...)
	if run.Release.TakeOwnership {
		command = append(command, "--take-ownership")
	}
	for i, word := range command {
		command[i] = plain.Shell(word)
	}
	// Alone, the second flag fails on a release that is still client-side.
	return strings.Join(command, " ") + " --server-side=true --force-conflicts"
}

func atmosForce(Run, Subject) string {
	return "atmos helm apply COMPONENT -s STACK --server-side-apply=true --force-conflicts"
}
