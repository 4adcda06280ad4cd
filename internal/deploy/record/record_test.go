package record_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

const quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: one, namespace: SPACE}, spec: {hard: {configmaps: "1"}}}`

func configMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}`, name, value)
}

func service(name string, port int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}`, name, port)
}

const widget = `{apiVersion: SPACE.example.com/v1, kind: Widget, metadata: {name: a}}`

const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.SPACE.example.com},
	spec: {group: SPACE.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
	versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

func wantValue(t *testing.T, what string, read kube.Read, value string) {
	t.Helper()
	if !bytes.Contains(read.Body, []byte(`"key":"`+value+`"`)) {
		t.Errorf("%s is %s (%v), want the value %s", what, read.Body, read.Err, value)
	}
}

func TestApplyIsForcedAfterConflict(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		r := newRun(t, mode, configMap("disputed", "old"), configMap("agreed", "old"))
		disputed := r.apply(configMap("disputed", "new"))
		if claims := disputed.Claims; len(claims) != 1 || claims[0].Field != ".data.key" || claims[0].Owner.Manager != "other" {
			t.Errorf("the claims are %+v", claims)
		}
		wantValue(t, "Before", disputed.Before, "old")
		wantValue(t, "After", disputed.After, "new")
		if claims := r.apply(configMap("agreed", "old")).Claims; len(claims) > 0 {
			t.Errorf("an equal value has the claims %+v", claims)
		}
	})
}

func TestConflictHidesNoRefusal(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		r := newRun(t, mode, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true, data: {key: old}}`)
		refused := r.open(configMap("a", "new"))
		if err := r.write(refused); !apierrors.IsInvalid(err) || !apierrors.IsInvalid(refused.Refusal) {
			t.Errorf("got %v, and the record has %v", err, refused.Refusal)
		}
		if len(refused.Claims) != 1 || refused.Written || r.Has(refused.Ref.Key()) {
			t.Errorf("the record is %+v", refused)
		}
	})
}

func TestClusterAloneAnswersUnrelatedWrites(t *testing.T) {
	edited, deleted, added := configMap("edited", "old"), configMap("deleted", "old"), configMap("added", "new")
	r := newRun(t, cluster.Live, edited, deleted)
	r.apply(configMap("edited", "new"))
	r.apply(service("a", 101))
	r.apply(service("b", 102))
	if !r.apply(added).Created {
		t.Error("the new object does not count as created")
	}
	must(t, r.open(deleted).Delete(t.Context(), r.ref(deleted)))

	wantValue(t, "a later read", r.open(edited).Read(t.Context(), r.ref(edited)), "new")
	if r.open(deleted).Read(t.Context(), r.ref(deleted)).Body != nil {
		t.Error("a later read finds the deleted object")
	}
	wantValue(t, "the cluster's edited object", r.stored(edited), "old")
	wantValue(t, "the cluster's deleted object", r.stored(deleted), "old")
	if r.stored(added).Body != nil || r.starts > 0 {
		t.Errorf("the cluster has %s, and %d sandboxes have started", r.stored(added).Body, r.starts)
	}
}

func TestUnchangedNamespaceNeedsNoSandbox(t *testing.T) {
	r := newRun(t, cluster.Live)
	r.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: SPACE}}`)
	r.apply(configMap("a", "new"))
	if r.starts > 0 {
		t.Error("a sandbox has started")
	}
}

func TestEarlierWriteBears(t *testing.T) {
	for _, each := range []struct {
		name, first, second, refusal string
		existing                     []string
	}{
		{name: "port", first: service("a", 101), second: service("b", 101), refusal: "already allocated"},
		{name: "usage", existing: []string{quota}, first: configMap("a", "a"), second: configMap("b", "b"), refusal: "exceeded quota"},
		{name: "quota", first: strings.Replace(quota, `"1"`, `"0"`, 1), second: configMap("a", "a"), refusal: "exceeded quota"},
		{name: "itself", first: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true}`, second: configMap("a", "a"), refusal: "immutable"},
		{name: "space", first: `{apiVersion: v1, kind: Namespace, metadata: {name: SPACE-new}}`, second: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: SPACE-new}}`},
		{name: "kind", first: definition, second: widget},
	} {
		t.Run(each.name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode cluster.Mode) {
				r := newRun(t, mode, each.existing...)
				r.apply(each.first)
				if r.starts > 0 {
					t.Error("the first write has started a sandbox")
				}
				second := r.open(each.second)
				err := r.write(second)
				if (err == nil) != (each.refusal == "") || !strings.Contains(fmt.Sprint(err), each.refusal) {
					t.Errorf("got %v, want %q", err, each.refusal)
				}
				if mode == cluster.Live && (r.starts != 1 || !second.Staged) {
					t.Errorf("%d sandboxes have started, and Staged is %t", r.starts, second.Staged)
				}
			})
		})
	}
}

func TestKindBeforeItsDefinition(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		r := newRun(t, mode)
		if err := r.write(r.open(widget)); !errors.Is(err, record.ErrUnserved) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWithoutSandbox(t *testing.T) {
	r := newRun(t, cluster.Live)
	r.noSandbox = errors.New("there is none")
	r.apply(service("a", 101))
	if doubt := r.apply(service("b", 101)).NoSandbox; !errors.Is(doubt, r.noSandbox) {
		t.Errorf("the cluster's answer is taken with the doubt %v", doubt)
	}

	crd := r.apply(definition)
	err := r.write(r.open(widget))
	if unanswered, _ := errors.AsType[record.Unanswered](err); unanswered.After != crd.Ref.Key() {
		t.Errorf("got %#v, want no answer for want of the CRD", err)
	}
}

func TestAccountIsBlamed(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		r := newRun(t, mode, configMap("a", "old"))
		subject := r.open(configMap("a", "new"))
		subject.Account = "system:serviceaccount:" + r.namespace + ":deployer"
		for _, err := range []error{r.write(subject), subject.Delete(t.Context(), subject.Ref)} {
			if _, isBlamed := errors.AsType[record.Forbidden](err); !isBlamed {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestUndo(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		edited, deleted, added := configMap("edited", "old"), configMap("deleted", "old"), configMap("added", "new")
		r := newRun(t, mode, edited, deleted)
		r.apply(configMap("edited", "new"))
		r.apply(configMap("edited", "newer"))
		r.apply(added)
		must(t, r.open(deleted).Delete(t.Context(), r.ref(deleted)))

		for _, text := range []string{edited, deleted, added} {
			must(t, r.Undo(t.Context(), r.ref(text).Key()))
			if r.Has(r.ref(text).Key()) {
				t.Errorf("the journal still has %s", r.ref(text).Name)
			}
		}
		wantValue(t, "the edited object", r.stored(edited), "old")
		wantValue(t, "the deleted object", r.stored(deleted), "old")
		if r.stored(added).Body != nil {
			t.Error("the new object is still there")
		}
		if claims := r.apply(configMap("edited", "new")).Claims; len(claims) != 1 {
			t.Errorf("the other manager does not have its field back: %+v", claims)
		}
	})
}

func TestUndoFreesNodePort(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode cluster.Mode) {
		r := newRun(t, mode)
		must(t, r.Undo(t.Context(), r.apply(service("a", 101)).Ref.Key()))
		r.apply(service("b", 101))
	})
}

func TestTransport(t *testing.T) {
	r := newRun(t, cluster.Mirror)
	valid, invalid := r.open(configMap("valid", "new")), r.open(configMap("in_valid", "new"))
	records := []*record.Record{valid, invalid}
	reveals := true
	client, err := dynamic.NewForConfig(deployer.Config(record.Transport{
		Context: t.Context(),
		Reveals: func(*record.Record, error, bool) bool { return reveals },
		Find: func(_ schema.GroupVersionResource, _, name string) (*record.Record, kube.Ref) {
			if index := slices.IndexFunc(records, func(each *record.Record) bool { return each.Ref.Name == name }); index >= 0 {
				return records[index], records[index].Ref
			}
			return nil, kube.Ref{}
		},
	}, "deployer"))
	must(t, err)
	configMaps := client.Resource(valid.Ref.GroupResource().WithVersion("v1")).Namespace(r.namespace)
	apply := func(to *record.Record, dryRun ...string) error {
		_, err := configMaps.Apply(t.Context(), to.Ref.Name, to.Manifest, metav1.ApplyOptions{FieldManager: "deployer", DryRun: dryRun})
		return err
	}

	must(t, apply(valid, metav1.DryRunAll))
	if _, err := configMaps.Get(t.Context(), "valid", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a get after a dry run gives %v", err)
	}
	must(t, apply(valid))
	must(t, configMaps.Delete(t.Context(), "valid", metav1.DeleteOptions{}))
	must(t, apply(valid))
	if !valid.Recreated || valid.AfterRefusal {
		t.Errorf("the record is %+v", valid)
	}

	if err := apply(invalid); !apierrors.IsInvalid(err) || invalid.GivenUp {
		t.Errorf("a revealed refusal gives %v", err)
	}
	reveals = false
	if err := apply(invalid); err != nil || !invalid.GivenUp || !apierrors.IsInvalid(invalid.Refusal) {
		t.Errorf("a concealed refusal gives %v, and the record has %v", err, invalid.Refusal)
	}
	if err := configMaps.Delete(t.Context(), "unknown", metav1.DeleteOptions{}); !strings.Contains(fmt.Sprint(err), "unforeseen") {
		t.Errorf("a request for another object gives %v", err)
	}
}
