package parity

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// helm is `helm upgrade --install` of a chart whose one template has the manifests.
type helm struct{}

func (helm) need(t *testing.T, _ *trial) { lab.NeedHelm(t) }

func (helm) start(context.Context, *batch) error { return nil }

func (helm) files(_ *batch, _ *trial, r revision) files {
	chart := files{
		"chart/Chart.yaml":         "apiVersion: v2\nname: app\nversion: " + r.version() + "\n",
		"chart/templates/all.yaml": r.manifests.String(),
	}
	if len(r.crds) > 0 {
		chart["chart/crds/all.yaml"] = r.crds.String()
	}
	return chart
}

func (helm) target(_ *batch, t *trial) map[string]any {
	const format = "{deployer: helm, paths: [%[1]s/chart], namespace: %[1]s, release: app}"
	target := fromYAML(fmt.Sprintf(format, t.namespace))
	if method := applyMethodOf(t, t.head); method != "auto" {
		target["serverSide"] = method
	}
	target["takeOwnership"] = t.settings.TakeOwnership
	target["noHooks"] = t.settings.NoHooks
	return target
}

// applyMethodOf is the value of --server-side. As in a pipeline, it is given only where the default would not do.
func applyMethodOf(t *trial, r revision) string {
	isInstall := r.isBase || t.base.isEmpty()
	switch {
	case isInstall && !t.isServerSide(r):
		return "false"
	case !isInstall && t.isServerSide(r) != t.isServerSide(t.base):
		return "true"
	}
	return "auto"
}

func (h helm) deploy(ctx context.Context, b *batch, t *trial, r revision) (ended attempt, err error) {
	err = await(ctx, "the chart's CRDs", func() (bool, error) {
		ended, err = h.run(ctx, b, t, r, "--server-side="+applyMethodOf(t, r))
		return !b.hasOutrunCRD(ctx, r, ended.message), err
	})
	return ended, err
}

// hasOutrunCRD reports whether Helm has created a CRD from crds/, and then looked for its kind before that was served.
// It is a race, since Helm waits for a CRD only when it waits for everything. Nothing else has been written by then,
// so the next attempt is as good as a first. https://github.com/helm/helm/blob/v4.2.2/pkg/kube/statuswait.go#L282
func (b *batch) hasOutrunCRD(ctx context.Context, r revision, message string) bool {
	crds := b.client.Resource(schema.GroupVersionResource{
		Group: kube.CRD.Group, Version: "v1", Resource: "customresourcedefinitions",
	})
	for _, crd := range r.crds {
		for _, defined := range kube.Defined(crd.object) {
			complaint := fmt.Sprintf("no matches for kind %q in version %q", defined.Kind, defined.APIVersion())
			if !strings.Contains(message, complaint) {
				continue
			}
			if _, err := crds.Get(ctx, crd.object.GetName(), metav1.GetOptions{}); err == nil {
				return true
			}
		}
	}
	return false
}

func (helm) hasOnlyConflicts(ended attempt) bool {
	conflicts := strings.Count(ended.message, "conflict occurred while applying object")
	return conflicts > 0 && conflicts >= len(ended.named)
}

func (h helm) run(ctx context.Context, b *batch, t *trial, r revision, flags ...string) (attempt, error) {
	top, err := b.checkOut(t, r)
	if err != nil {
		return attempt{}, err
	}
	if r.isBase || t.base.isEmpty() {
		if err := h.forgetRelease(ctx, b, t); err != nil {
			return attempt{}, err
		}
	}
	arguments := []string{
		"upgrade", "--install", "app", filepath.Join(top, t.namespace, "chart"), "--namespace", t.namespace,
		"--timeout", patience.String(),
		fmt.Sprint("--take-ownership=", t.settings.TakeOwnership), fmt.Sprint("--no-hooks=", t.settings.NoHooks),
	}
	command := b.command(ctx, "helm", append(arguments, flags...)...)
	output, err := command.CombinedOutput()
	if err == nil || command.ProcessState == nil {
		return attempt{}, err
	}
	// Warnings come before the error, and may name objects that did not fail.
	_, message, hasError := strings.Cut(string(output), "Error: ")
	if !hasError {
		return attempt{}, fmt.Errorf("helm: %w: %s", err, output)
	}
	return attempt{failed: true, message: message, named: blamedIn(message, r)}, nil
}

// forgetRelease deletes the record of a failed install. The next attempt would else be an upgrade, with other hooks.
func (helm) forgetRelease(ctx context.Context, b *batch, t *trial) error {
	secrets := b.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(t.namespace)
	return secrets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "owner=helm"})
}
