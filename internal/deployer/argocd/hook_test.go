package argocd

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func annotated(annotations map[string]string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAnnotations(annotations)
	return object
}

func TestPhasesOfAHook(t *testing.T) {
	own, helm := ownHook.Key, helmHook.Key
	for _, each := range []struct {
		annotations map[string]string
		want        string
	}{
		{nil, "[sync]"},
		{map[string]string{own: "PostSync, PreSync"}, "[presync postsync]"},
		{map[string]string{own: "Skip"}, "[]"},
		{map[string]string{own: "presync"}, "[]"},
		{map[string]string{own: "pre-install"}, "[]"},
		{map[string]string{own: ""}, "[]"},
		{map[string]string{helm: "pre-install,pre-upgrade"}, "[presync]"},
		{map[string]string{helm: "Pre-Install"}, "[]"},
		{map[string]string{helm: "sync"}, "[]"},
		{map[string]string{helm: "crd-install"}, "[sync]"},
		{map[string]string{own: "PostSync", helm: "pre-install"}, "[postsync]"},
		{map[string]string{own: "Typo", helm: "pre-install"}, "[presync]"},
	} {
		if got := fmt.Sprint(phasesOf(annotated(each.annotations))); got != each.want {
			t.Errorf("%v runs in %s, want %s", each.annotations, got, each.want)
		}
	}
}

func TestHookIsDeletedBeforeItsRunUnlessItHasAnotherPolicy(t *testing.T) {
	for _, each := range []struct {
		key, policy string
		want        bool
	}{
		{ownPolicy.Key, "", true},
		{ownPolicy.Key, "hooksucceeded", true},
		{ownPolicy.Key, "HookSucceeded", false},
		{ownPolicy.Key, "HookSucceeded, BeforeHookCreation", true},
		{helmPolicy.Key, "hook-failed", false},
	} {
		hook := annotated(map[string]string{ownHook.Key: "Sync", each.key: each.policy})
		if got := hasDeletePolicy(hook, beforeCreation); got != each.want {
			t.Errorf("with %s: %q it is %t, want %t", each.key, each.policy, got, each.want)
		}
	}
}
