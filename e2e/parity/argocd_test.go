package parity

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// argoCD syncs an Application of one folder.
type argoCD struct{}

const argoNamespace = "argocd"

// runsArgoCD is true only on request, since its controller's metrics port listens on every address.
func runsArgoCD() bool { return os.Getenv("E2E_ARGOCD") != "" }

func (argoCD) need(t *testing.T, _ *trial) {
	if runsArgoCD() {
		lab.NeedProgram(t, "argocd")
		lab.NeedProgram(t, "redis-server")
	} else if !isDefaultRun() {
		t.Skip("Argo CD's answers are recorded only for the default cases; set E2E_ARGOCD=1 to run it")
	}
}

// alwaysHealthy are the kinds for which a wave would wait for ever, since no controller runs.
var alwaysHealthy = []string{"apps_Deployment", "apps_StatefulSet", "batch_Job", "Pod", "PersistentVolumeClaim"}

func (argoCD) start(ctx context.Context, b *batch) error {
	setup := []string{
		lab.StandInCRD("argoproj.io/v1alpha1/Application/applications", false),
		lab.StandInCRD("argoproj.io/v1alpha1/AppProject/appprojects", false),
		"{apiVersion: v1, kind: Namespace, metadata: {name: " + argoNamespace + "}}",
		lab.ArgoCDObjects,
	}
	if err := b.apply(ctx, "platform", argoNamespace, strings.Join(setup, "\n---\n")); err != nil {
		return err
	}
	health := map[string]any{}
	for _, kind := range alwaysHealthy {
		health["resource.customizations.health."+kind] = `return {status = "Healthy"}`
	}
	settings := fromYAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}}")
	settings["data"] = health
	if err := b.play(ctx, argoNamespace, []step{{"platform", verbPatch, settings}}); err != nil || !runsArgoCD() {
		return err
	}

	// Argo CD takes its namespace from the kubeconfig.
	config, err := clientcmd.LoadFromFile(b.server.Kubeconfig)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = argoNamespace
	kubeconfig := filepath.Join(b.dir, "argocd.kubeconfig")
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		return err
	}
	start := func(env []string, program string, arguments ...string) error {
		command := b.command(ctx, program, arguments...)
		command.Env = slices.Concat(command.Env, env, []string{"KUBECONFIG=" + kubeconfig})
		// A write that names no field manager gets the program's name, which in Argo CD's image is the component's.
		for _, variable := range env {
			if component, found := strings.CutPrefix(variable, "ARGOCD_BINARY_NAME="); found {
				command.Args[0] = component
			}
		}
		return b.background(command)
	}
	_, err = lab.StartArgoCD(ctx, start, b.dir, "--app-resync=20", "--app-resync-jitter=0")
	return err
}

func (argoCD) repositoryURL(b *batch, t *trial) string { return "file://" + b.repositoryOf(t) }

func (argoCD) syncOptions(t *trial, r revision) []any {
	// Argo CD's default is to delete in the foreground, which only a garbage collector would finish.
	options := []any{"PrunePropagationPolicy=background"}
	if t.isServerSide(r) {
		options = append(options, "ServerSideApply=true")
	}
	for _, option := range t.settings.SyncOptions {
		options = append(options, option)
	}
	return options
}

func (a argoCD) declaration(b *batch, t *trial, r revision) map[string]any {
	declaration := fromYAML(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application,
		metadata: {name: %[1]s, namespace: %[2]s},
		spec: {project: default, source: {repoURL: %[3]q, path: %[1]s/k8s},
			destination: {server: "https://kubernetes.default.svc", namespace: %[1]s},
			syncPolicy: {automated: {prune: true}}}}`, t.namespace, argoNamespace, a.repositoryURL(b, t)))
	policy := map[string]any{"syncOptions": a.syncOptions(t, r)}
	overlay(declaration, map[string]any{"spec": map[string]any{"syncPolicy": policy}})
	return overlay(declaration, map[string]any{"spec": t.settings.Application})
}

func (a argoCD) files(b *batch, t *trial, r revision) files {
	return files{manifestsFile: r.all().String(), declarationFile: toYAML(a.declaration(b, t, r))}
}

func (a argoCD) target(b *batch, t *trial) map[string]any {
	return followedTarget(t, a.repositoryURL(b, t))
}

// deploy names the new commit and asks for its sync in one write. An automated sync then finds that commit already
// tried, so there is exactly one sync, with no retry.
func (a argoCD) deploy(ctx context.Context, b *batch, t *trial, r revision) (attempt, error) {
	commit, err := a.commit(ctx, b, t, r)
	if err != nil {
		return attempt{}, err
	}
	declaration := a.declaration(b, t, r)
	overlay(declaration, fromYAML(fmt.Sprintf("spec: {source: {targetRevision: %q}}", commit)))
	declaration["operation"] = map[string]any{"sync": map[string]any{
		"revision":    commit,
		"prune":       fields.Or(declaration, false, "spec", "syncPolicy", "automated", "prune"),
		"syncOptions": a.syncOptions(t, r),
	}}
	request := step{"kubectl", verbApply, declaration}
	if isFirst := r.isBase || (t.base.isEmpty() && r.mendings == 0); !isFirst {
		// Argo CD's own API clears the last operation too, or some of its results would pass for the new one's.
		declaration["status"] = map[string]any{"operationState": nil}
		request.Verb = verbPatch
	}
	return b.reconcile(ctx, t, request, func(status any) (attempt, bool) {
		sync := fields.Or[map[string]any](status, nil, "operationState")
		ended := attempt{failed: fields.Or(sync, "", "phase") != "Succeeded", message: fields.Or(sync, "", "message")}
		for _, result := range fields.Or[[]any](sync, nil, "syncResult", "resources") {
			if fields.Or(result, "", "status") == "SyncFailed" {
				ended.named = append(ended.named, idOf(fields.Or(result, "", "kind"), fields.Or(result, "", "name")))
			}
		}
		isCurrent := fields.Or(sync, "", "operation", "sync", "revision") == commit
		// The list of resources, which a check reads, comes with the refresh after the sync.
		isRefreshed := fields.Or(status, "", "sync", "revision") == commit
		return ended, isCurrent && isRefreshed && fields.Or(sync, "", "finishedAt") != ""
	})
}

func (argoCD) commit(ctx context.Context, b *batch, t *trial, r revision) (string, error) {
	top, err := b.checkOut(t, r)
	if err != nil {
		return "", err
	}
	const script = `test -d .git || git init --quiet --initial-branch=main
		git add --all
		git -c user.name=parity -c user.email=parity@example.com commit --quiet --allow-empty --message=deploy
		git rev-parse HEAD`
	command := b.command(ctx, "sh", "-ec", script)
	command.Dir = top
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git: %w: %s", err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
