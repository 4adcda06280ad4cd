package argocd

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file reads the annotations of a hook as Argo CD does, which passes over a word in another case:
// https://github.com/argoproj/argo-cd/tree/v3.5.1/gitops-engine/pkg/sync/hook

// hookFinalizer keeps a hook until Argo CD has seen its outcome.
const hookFinalizer = "argocd.argoproj.io/hook-finalizer"

type phase int

const (
	preSync phase = iota
	mainSync
	postSync
)

func (p phase) String() string { return [...]string{"presync", "sync", "postsync"}[p] }

var (
	ownHook, helmHook = kube.Annotation("argocd.argoproj.io/hook"), kube.Annotation("helm.sh/hook")
	ownPolicy         = kube.Annotation(ownHook.Key + "-delete-policy")
	helmPolicy        = kube.Annotation(helmHook.Key + "-delete-policy")

	// phases has the phase of each type of hook that runs in a sync that succeeds.
	phases   = map[string]phase{"PreSync": preSync, "Sync": mainSync, "PostSync": postSync}
	ownTypes = []string{"PreSync", "Sync", "PostSync", "SyncFail", "Skip"}

	// Helm's words for Argo CD's.
	helmTypes = map[string]string{
		"pre-install": "PreSync", "pre-upgrade": "PreSync", "post-install": "PostSync", "post-upgrade": "PostSync",
	}
	helmPolicies = map[string]string{
		"before-hook-creation": beforeCreation, "hook-succeeded": onSuccess, "hook-failed": onFailure,
	}
)

// The delete policies.
const beforeCreation, onSuccess, onFailure = "BeforeHookCreation", "HookSucceeded", "HookFailed"

func wordsIn(object *unstructured.Unstructured, annotation kube.MetadataKey) []string {
	return seq.Map(strings.Split(annotation.On(object), ","), strings.TrimSpace)
}

func translate(words []string, into map[string]string) []string {
	return seq.Pick(words, func(word string) (string, bool) { return into[word], into[word] != "" })
}

// isHook is also true of an object that Argo CD skips, or whose types it does not know.
func isHook(object *unstructured.Unstructured) bool {
	if object == nil {
		return false
	}
	_, hasOwn := object.GetAnnotations()[ownHook.Key]
	events, hasHelms := object.GetAnnotations()[helmHook.Key]
	return hasOwn || (hasHelms && events != "crd-install")
}

// phasesOf is empty for a hook that no ordinary sync runs.
func phasesOf(manifest *unstructured.Unstructured) []phase {
	if !isHook(manifest) {
		return []phase{mainSync}
	}
	types := seq.Where(wordsIn(manifest, ownHook), func(word string) bool { return slices.Contains(ownTypes, word) })
	if len(types) == 0 {
		types = translate(wordsIn(manifest, helmHook), helmTypes)
	}
	return seq.Set(seq.Pick(types, func(name string) (phase, bool) {
		of, runs := phases[name]
		return of, runs
	}))
}

func isPassedOver(manifest *unstructured.Unstructured) bool { return len(phasesOf(manifest)) == 0 }

// hasDeletePolicy is false of any object that is no hook.
func hasDeletePolicy(manifest *unstructured.Unstructured, policy string) bool {
	policies := seq.Where(wordsIn(manifest, ownPolicy), func(word string) bool {
		return word == beforeCreation || word == onSuccess || word == onFailure
	})
	policies = append(policies, translate(wordsIn(manifest, helmPolicy), helmPolicies)...)
	if len(policies) == 0 {
		policies = []string{beforeCreation}
	}
	return isHook(manifest) && slices.Contains(policies, policy)
}
