package parity

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Each deploy by a controller must be exactly one reconciliation, since a second could mend what the first has left.
// So intervals are long, and only a source's new artifact starts one.

const (
	fluxSources = "source.toolkit.fluxcd.io/v1"
	// declarationFile has the Kustomization, the HelmRelease or the Application, which a person applies with kubectl.
	declarationFile = "sync.yaml"
)

// artifactHost serves archives in place of source-controller.
type artifactHost struct {
	*httptest.Server
	archives sync.Map
}

func newArtifactHost() *artifactHost {
	host := &artifactHost{}
	host.Server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		archive, found := host.archives.Load(request.URL.Path)
		if !found {
			http.NotFound(response, request)
			return
		}
		_, _ = response.Write(archive.([]byte))
	}))
	return host
}

func startFlux(ctx context.Context, b *batch, program, kind string) error {
	kinds := []string{
		kind, fluxSources + "/GitRepository/gitrepositories", fluxSources + "/OCIRepository/ocirepositories",
		fluxSources + "/Bucket/buckets", fluxSources + "/HelmChart/helmcharts",
		fluxSources + "/ExternalArtifact/externalartifacts",
	}
	crds := seq.Map(kinds, func(each string) string { return lab.StandInCRD(each, true) })
	if err := b.apply(ctx, "platform", "", strings.Join(crds, "\n---\n")); err != nil {
		return err
	}
	flags := []string{fmt.Sprint("--concurrent=", trialsAtOnce), "--kube-api-qps=1000"}
	return b.background(b.command(ctx, program, slices.Concat(lab.FluxFlags, flags)...))
}

// gitRepository is the source of a trial. Nothing fetches its address.
func gitRepository(t *trial) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: GitRepository, metadata: {name: app, namespace: %s},
		spec: {interval: 1h, url: "https://git.invalid/app"}}`, fluxSources, t.namespace)
}

// followedTarget checks the declaration, and all that it leads to in the repository.
func followedTarget(t *trial, source string) map[string]any {
	const format = "{deployer: kubectl, paths: [%s/%s], source: {%q: .}}"
	return fromYAML(fmt.Sprintf(format, t.namespace, declarationFile, source))
}

// publish gives a source the folder as its new artifact.
func (b *batch) publish(ctx context.Context, t *trial, r revision, source, folder, prefix string) error {
	archive, err := lab.Pack(os.DirFS(folder), prefix)
	if err != nil {
		return err
	}
	path := "/" + t.namespace + "/" + r.version()
	b.artifacts.archives.Store(path, archive)
	ready := fromYAML(fmt.Sprintf(`{status: {observedGeneration: 1, artifact: %s, conditions: [{type: Ready,
		status: "True", reason: Done, message: "", observedGeneration: 1,
		lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`,
		lab.Artifact(b.artifacts.URL+path, r.version(), archive)))
	return b.play(ctx, t.namespace, []step{
		{"kubectl", verbApply, fromYAML(source)},
		{"source-controller", verbStatus, overlay(fromYAML(source), ready)},
	})
}

// reconcile writes a declaration, and waits until read finds the controller's answer in its status.
func (b *batch) reconcile(
	ctx context.Context, t *trial, write step, read func(status any) (ended attempt, isDone bool),
) (ended attempt, err error) {
	if err := b.play(ctx, t.namespace, []step{write}); err != nil {
		return ended, err
	}
	declared := &unstructured.Unstructured{Object: write.Object}
	resource, err := b.resourceOf(ctx, declared, "")
	if err != nil {
		return ended, err
	}
	err = await(ctx, "the controller", func() (isDone bool, err error) {
		live, err := resource.Get(ctx, declared.GetName(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		ended, isDone = read(live.Object["status"])
		return isDone, nil
	})
	if err != nil {
		return ended, fmt.Errorf("%w; it last said %q, and logged:\n%s", err, ended.message, b.lastLogOf(t))
	}
	return ended, nil
}

// conditionOf gives a condition's status, which is "True", "False", "Unknown" or empty.
func conditionOf(status any, kind string) (value, message string) {
	for _, condition := range fields.Or[[]any](status, nil, "conditions") {
		if fields.Or(condition, "", "type") == kind {
			return fields.Or(condition, "", "status"), fields.Or(condition, "", "message")
		}
	}
	return "", ""
}

// kustomizeController deploys a Kustomization of one folder.
type kustomizeController struct{}

func (kustomizeController) need(t *testing.T, _ *trial) { lab.NeedProgram(t, "kustomize-controller") }

func (kustomizeController) start(ctx context.Context, b *batch) error {
	return startFlux(ctx, b, "kustomize-controller", "kustomize.toolkit.fluxcd.io/v1/Kustomization/kustomizations")
}

func (kustomizeController) declaration(t *trial) map[string]any {
	declaration := fromYAML(fmt.Sprintf(`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization,
		metadata: {name: app, namespace: %[1]s},
		spec: {interval: 1h, timeout: %[2]s, prune: true, path: ./%[1]s/k8s,
			sourceRef: {kind: GitRepository, name: app}}}`,
		t.namespace, patience))
	return overlay(declaration, map[string]any{"spec": t.settings.Kustomization})
}

func (k kustomizeController) files(_ *batch, t *trial, r revision) files {
	return files{
		manifestsFile:   r.all().String(),
		declarationFile: toYAML(fromYAML(gitRepository(t))) + "---\n" + toYAML(k.declaration(t)),
	}
}

func (kustomizeController) target(_ *batch, t *trial) map[string]any {
	return followedTarget(t, "GitRepository/"+t.namespace+"/app")
}

func (k kustomizeController) deploy(ctx context.Context, b *batch, t *trial, r revision) (attempt, error) {
	top, err := b.checkOut(t, r)
	if err != nil {
		return attempt{}, err
	}
	if err := b.publish(ctx, t, r, gitRepository(t), top, ""); err != nil {
		return attempt{}, err
	}
	return b.reconcile(ctx, t, step{"kubectl", verbApply, k.declaration(t)}, func(status any) (attempt, bool) {
		ready, message := conditionOf(status, "Ready")
		if ready == "False" && fields.Or(status, "", "lastAttemptedRevision") == r.version() {
			return attempt{failed: true, message: message, named: blamedIn(message, r)}, true
		}
		return attempt{message: message}, ready == "True" && fields.Or(status, "", "lastAppliedRevision") == r.version()
	})
}

// helmController deploys a HelmRelease of the chart that helm deploys.
type helmController struct{}

func (helmController) need(t *testing.T, _ *trial) { lab.NeedProgram(t, "helm-controller") }

func (helmController) start(ctx context.Context, b *batch) error {
	return startFlux(ctx, b, "helm-controller", "helm.toolkit.fluxcd.io/v2/HelmRelease/helmreleases")
}

func (helmController) chart(t *trial) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: HelmChart, metadata: {name: app, namespace: %[2]s},
		spec: {interval: 1h, chart: ./%[2]s/chart, sourceRef: {kind: GitRepository, name: app}}}`,
		fluxSources, t.namespace)
}

func (helmController) declaration(t *trial) map[string]any {
	declaration := fromYAML(fmt.Sprintf(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease,
		metadata: {name: app, namespace: %s},
		spec: {interval: 1h, timeout: %s, chartRef: {kind: HelmChart, name: app},
			install: {disableWait: true}, upgrade: {disableWait: true}}}`, t.namespace, patience))
	if t.settings.ClientSideBase && !t.base.isEmpty() {
		overlay(declaration, fromYAML("spec: {install: {serverSideApply: false}, upgrade: {serverSideApply: enabled}}"))
	}
	return overlay(declaration, map[string]any{"spec": t.settings.HelmRelease})
}

func (h helmController) files(b *batch, t *trial, r revision) files {
	all := helm{}.files(b, t, r)
	declared := []map[string]any{fromYAML(gitRepository(t)), fromYAML(h.chart(t)), h.declaration(t)}
	all[declarationFile] = strings.Join(seq.Map(declared, func(d map[string]any) string { return toYAML(d) }), "---\n")
	return all
}

func (helmController) target(b *batch, t *trial) map[string]any {
	return kustomizeController{}.target(b, t)
}

func (h helmController) deploy(ctx context.Context, b *batch, t *trial, r revision) (attempt, error) {
	top, err := b.checkOut(t, r)
	if err != nil {
		return attempt{}, err
	}
	if err := b.apply(ctx, "kubectl", "", gitRepository(t)); err != nil {
		return attempt{}, err
	}
	if err := b.publish(ctx, t, r, h.chart(t), filepath.Join(top, t.namespace, "chart"), "app"); err != nil {
		return attempt{}, err
	}
	return b.reconcile(ctx, t, step{"kubectl", verbApply, h.declaration(t)}, func(status any) (attempt, bool) {
		released, message := conditionOf(status, "Released")
		if released == "False" && strings.Contains(message, "app@"+r.version()+":") {
			// After the race with a new CRD, the controller tries again by itself.
			isDone := !b.hasOutrunCRD(ctx, r, message)
			return attempt{failed: true, message: message, named: blamedIn(message, r)}, isDone
		}
		// The controller writes its conditions first, and the rest of the status in a second request.
		history := fields.Or[[]any](status, nil, "history")
		isRecorded := len(history) > 0 && fields.Or(history[0], "", "chartVersion") == r.version()
		ready, _ := conditionOf(status, "Ready")
		reconciling, _ := conditionOf(status, "Reconciling")
		return attempt{message: message}, ready == "True" && reconciling == "" && isRecorded
	})
}
