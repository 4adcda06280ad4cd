package parity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// A recording is a txtar file with what a real Argo CD did in one trial. Where Argo CD does not run,
// the state before is put back into the cluster, and the rest stands in for the deploy of the head.

const (
	recordAgain = "record again with E2E_ARGOCD=1 UPDATE_ARGOCD=1"
	// dirPlaceholder stands for the batch's folder, which an Application's repoURL has.
	dirPlaceholder = "$DIR"
)

func (t *trial) isRecorded() bool { return t.deployer.tool == (argoCD{}) && !runsArgoCD() }

func (t *trial) recordingPath() string {
	return filepath.Join(testdata, "argocd", t.fileName()+".txtar")
}

// recordingHeader ties a recording to its case, with the names and ports that the case had.
func (t *trial) recordingHeader() string {
	played := *t.testCase
	played.comment = ""
	played.settings.Deployers = nil
	return fmt.Sprintf("What Argo CD did with the case whose digest is %x.\n", sha256.Sum256([]byte(played.String())))
}

// states are the files of a recording that have an object on each line.
func (o *outcome) states() map[string]*state {
	return map[string]*state{"before.jsonl": &o.Before, "after.jsonl": &o.After, "hooks.jsonl": &o.Hooks}
}

func (b *batch) keepRecording(t *trial) error {
	if t.deployer.tool != (argoCD{}) || os.Getenv("UPDATE_ARGOCD") == "" {
		return nil
	}
	if !isDefaultRun() {
		return errors.New("only the default cases are recorded; leave out -cases, -seed and -replay")
	}
	archive := &txtar.Archive{Comment: []byte(t.recordingHeader())}
	archive.Files = append(archive.Files, txtar.File{Name: "outcome.yaml", Data: []byte(toYAML(t.real))})
	states := t.real.states()
	for _, name := range slices.Sorted(maps.Keys(states)) {
		file, objects := txtar.File{Name: name}, *states[name]
		for _, id := range slices.Sorted(maps.Keys(objects)) {
			if id.isBookkeeping() && name != "before.jsonl" {
				continue
			}
			line, err := objects[id].MarshalJSON()
			if err != nil {
				return err
			}
			file.Data = append(file.Data, line...)
		}
		archive.Files = append(archive.Files, file)
	}
	text := strings.ReplaceAll(string(txtar.Format(archive)), b.dir, dirPlaceholder)
	return files{filepath.Base(t.recordingPath()): text}.writeTo(filepath.Dir(t.recordingPath()))
}

func (b *batch) readRecording(t *trial) (recorded outcome, err error) {
	text, err := os.ReadFile(t.recordingPath())
	if err != nil {
		return recorded, fmt.Errorf("%w; %s", err, recordAgain)
	}
	archive := txtar.Parse([]byte(strings.ReplaceAll(string(text), dirPlaceholder, b.dir)))
	if string(archive.Comment) != t.recordingHeader() {
		return recorded, errors.New("the case has changed since it was recorded; " + recordAgain)
	}
	for _, file := range archive.Files {
		objects := recorded.states()[file.Name]
		if objects == nil {
			err = errors.Join(err, yaml.UnmarshalStrict(file.Data, &recorded))
			continue
		}
		*objects = state{}
		for line := range strings.Lines(string(file.Data)) {
			object := &unstructured.Unstructured{}
			err = errors.Join(err, object.UnmarshalJSON([]byte(line)))
			(*objects)[idOfObject(object)] = object
		}
	}
	return recorded, err
}

// restore reads a trial's recording, and puts its state before into the cluster.
func (b *batch) restore(ctx context.Context, t *trial) (err error) {
	if t.real, err = b.readRecording(t); err != nil {
		return err
	}
	objects := slices.SortedFunc(maps.Values(t.real.Before), func(x, y *unstructured.Unstructured) int {
		return cmp.Compare(restoringOrder(x), restoringOrder(y))
	})
	// A Namespace gets its labels last, since one of them may be a rule that its Pods are older than.
	namespaces := seq.Where(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" })
	for _, namespace := range namespaces {
		bare := step{"platform", verbCreate, kube.NewNamespace(namespace.GetName())}
		if err := b.play(ctx, "", []step{bare}); err != nil {
			return err
		}
	}
	for _, object := range objects {
		if err := b.restoreObject(ctx, object); err != nil {
			return fmt.Errorf("restoring %s: %w", idOfObject(object), err)
		}
	}
	return nil
}

// restoringOrder puts CRDs first, and last the rules that could refuse or edit an older object.
func restoringOrder(object *unstructured.Unstructured) int {
	switch kube.KeyOf(object).GroupKind {
	case kube.CRD:
		return -1
	case kube.Namespace, kube.LimitRange, kube.Quota, kube.ValidatingBinding:
		return 1
	}
	return 0
}

func (b *batch) restoreObject(ctx context.Context, recorded *unstructured.Unstructured) error {
	object := recorded.DeepCopy()
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	if object.GetKind() == "Job" { // the server makes these from the new uid
		unstructured.RemoveNestedField(object.Object, "spec", "selector")
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	steps := []step{{"platform", verbCreate, object.Object}}
	if object.GetKind() == "Namespace" {
		steps[0].Verb = verbPatch
	}
	hasWrittenStatus := slices.ContainsFunc(recorded.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status"
	})
	if hasWrittenStatus && kube.KeyOf(object).GroupKind != kube.CRD {
		steps = append(steps, step{"platform", verbStatus, object.Object})
	}
	if err := b.play(ctx, "", steps); err != nil {
		return err
	}

	// A write that changes nothing else may set the managedFields. A list of one empty entry clears them.
	owners := recorded.GetManagedFields()
	if len(owners) == 0 {
		owners = []metav1.ManagedFieldsEntry{{}}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": owners}})
	if err != nil {
		return err
	}
	resource, err := b.resourceOf(ctx, object, "")
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// adoptRecording gives the recorded objects the uid and the generation of the restored ones, which no client can set.
// It then requires that the restored state is the recorded one.
func (t *trial) adoptRecording() error {
	for id, before := range t.real.Before {
		restored := t.checked[id]
		if restored == nil {
			continue
		}
		if after := t.real.After[id]; after != nil && after.GetUID() == before.GetUID() {
			after.SetUID(restored.GetUID())
			after.SetGeneration(restored.GetGeneration() + after.GetGeneration() - before.GetGeneration())
		}
		before.SetUID(restored.GetUID())
		before.SetGeneration(restored.GetGeneration())
	}
	if changes := differences(t.real.Before, t.checked); len(changes) > 0 {
		return fmt.Errorf("the restored state is not the recorded one: %s", strings.Join(changes, "; "))
	}
	return nil
}
