package state

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	owned = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop, managedFields: " +
		"[{manager: a, operation: Apply, apiVersion: v1, time: '2026-01-01T00:00:00Z', fieldsV1: {'f:data': {}}}]}}"
	header = `{"format": "ssa-preflight-snapshot", "version": 1, "time": "2020-01-01T00:00:00Z", `
)

func readText(t *testing.T, text string, maxAge time.Duration) (*State, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, maxAge)
}

func TestRead(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(owned, old, replacement, 1) }
	for name, test := range map[string]struct {
		text   string
		maxAge time.Duration
		want   string
	}{
		"a dump":                    {text: owned},
		"a dump of nothing":         {text: "{apiVersion: v1, kind: List, items: []}"},
		"a kind that is unknown":    {text: edited("ConfigMap", "Widget")},
		"a time with a space":       {text: edited("01T00", "01 00")},
		"an empty file":             {want: "is empty"},
		"a dump that is cut short":  {text: owned[:60], want: "cut short"},
		"a dump with no owners":     {text: "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}", want: "--show-managed-fields"},
		"a misspelled kind":         {text: edited("ConfigMap", "Configmap"), want: `the kind "Configmap"`},
		"a time that is none":       {text: edited("2026-01-01T00:00:00Z", "today"), want: `the time "today"`},
		"a dump that must be fresh": {text: owned, maxAge: time.Hour, want: "records no time"},
		"a snapshot":                {text: header + `"objects": []}`},
		"an old snapshot":           {text: header + `"objects": []}`, maxAge: time.Hour, want: "take a new one"},
		"a snapshot cut short":      {text: header + `"objects": [`, want: "cut short or damaged"},
		"one with no objects":       {text: header + `"covers": []}`, want: "cut short or damaged"},
		"one with a null":           {text: header + `"objects": [null]}`, want: "cut short or damaged"},
		"a later format":            {text: `{"format": "ssa-preflight-snapshot", "version": 2, "objects": 7}`, want: "upgrade"},
	} {
		_, err := readText(t, test.text, test.maxAge)
		if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestWhatASnapshotKnows(t *testing.T) {
	saved, err := readText(t, header+`"objects": [
		{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
		{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "saved", "namespace": "shop"}}
	], "covers": [
		{"kind": "Namespace", "name": "gone"},
		{"kind": "ConfigMap", "namespace": "shop"},
		{"kind": "Secret", "namespace": "shop", "cause": "forbidden", "message": "It may not be listed."},
		{"kind": "Secret", "namespace": "shop", "name": "asked"}
	]}`, 0)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[kube.Key]api.Cause{
		{GroupKind: kube.Secret, Namespace: "shop", Name: "saved"}:   "",
		{GroupKind: kube.Secret, Namespace: "shop", Name: "asked"}:   "",
		{GroupKind: kube.Secret, Namespace: "shop", Name: "other"}:   api.CauseForbidden,
		{GroupKind: kube.ConfigMap, Namespace: "shop", Name: "any"}:  "",
		{GroupKind: kube.Service, Namespace: "shop", Name: "any"}:    api.CauseNotInState,
		{GroupKind: kube.Service, Namespace: "gone", Name: "any"}:    "",
		{GroupKind: kube.Service, Namespace: "unasked", Name: "any"}: api.CauseNotInState,
	} {
		if got := cmp.Or(saved.Gap(key), &message.Problem{}).Cause; got != want || saved.Knows(key) != (want == "") {
			t.Errorf("%s: the gap is %q, want %q; it is known: %t", key, got, want, saved.Knows(key))
		}
	}
}

func TestADumpKnowsOnlyWhatItHas(t *testing.T) {
	dump, err := readText(t, owned, 0)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"web": true, "other": false} {
		if got := dump.Knows(kube.Key{GroupKind: kube.ConfigMap, Namespace: "shop", Name: name}); got != want {
			t.Errorf("%s is known: %t", name, got)
		}
	}
}

func TestOnlyARedactedCopyIsWritten(t *testing.T) {
	if content, err := New(&kube.Catalog{}).Snapshot(nil); err == nil || content != nil {
		t.Errorf("got %s and %v", content, err)
	}
}

func TestLastApplied(t *testing.T) {
	const record = `{"apiVersion": %q, "kind": %q, "metadata": {"namespace": %q, "name": %q}}`
	for annotation, want := range map[string]bool{
		fmt.Sprintf(record, "apps/v1", "Deployment", "shop", "web"):            true,
		fmt.Sprintf(record, "apps/v1", "Deployment", "", "web"):                true,
		fmt.Sprintf(record, "extensions/v1beta1", "Deployment", "shop", "web"): true,
		fmt.Sprintf(record, "example.com/v1", "Deployment", "shop", "web"):     false,
		fmt.Sprintf(record, "apps/v1", "ReplicaSet", "shop", "web"):            false,
		fmt.Sprintf(record, "apps/v1", "Deployment", "other", "web"):           false,
		fmt.Sprintf(record, "apps/v1", "Deployment", "shop", "other"):          false,
		"":     false,
		"null": false,
	} {
		live := &unstructured.Unstructured{}
		if err := live.UnmarshalJSON(fmt.Appendf(nil, record, "apps/v1", "Deployment", "shop", "web")); err != nil {
			t.Fatal(err)
		}
		live.SetAnnotations(map[string]string{kube.LastApplied: annotation})
		if got := LastApplied(live) != nil; got != want {
			t.Errorf("%s is its own: %t", annotation, got)
		}
	}
}

// A deploy looks for the objects that leave a unit while the copy for its other objects is being taken.
func TestLookupsWhileTheCopyGrows(t *testing.T) {
	keys := make([]kube.Key, 2000)
	for index := range keys {
		keys[index] = kube.Key{GroupKind: kube.ConfigMap, Namespace: "shop", Name: strconv.Itoa(index)}
	}
	copied := New(&kube.Catalog{})
	var working sync.WaitGroup
	working.Go(func() {
		for _, key := range keys {
			copied.Add(key.Stub("v1"))
		}
	})
	working.Go(func() {
		for _, key := range keys {
			if copied.Knows(key) && copied.Find(key) == nil {
				t.Errorf("%v is taken to be absent before it is copied", key)
			}
		}
	})
	working.Wait()
	if last := keys[len(keys)-1]; copied.Find(last) == nil {
		t.Errorf("%v was not copied", last)
	}
}
