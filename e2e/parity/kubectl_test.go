package parity

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/e2e/lab"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// kubectl is `kubectl apply` of one file.
type kubectl struct{}

const manifestsFile = "k8s/all.yaml"

func (kubectl) need(t *testing.T, _ *trial) { lab.NeedKubectl(t) }

func (kubectl) start(context.Context, *batch) error { return nil }

func (kubectl) files(_ *batch, _ *trial, r revision) files {
	return files{manifestsFile: r.all().String()}
}

func (kubectl) target(_ *batch, t *trial) map[string]any {
	return fromYAML(fmt.Sprintf("{deployer: %s, paths: [%s/k8s]}", t.deployer.name, t.namespace))
}

func (k kubectl) deploy(ctx context.Context, b *batch, t *trial, r revision) (attempt, error) {
	return k.run(ctx, b, t, r)
}

// insist applies the objects that failed once more, now that the others are there, and forces their conflicts.
func (k kubectl) insist(ctx context.Context, b *batch, t *trial, r revision, first attempt) (attempt, error) {
	if err := b.awaitKinds(ctx, r.without(first.named).all()); err != nil {
		return attempt{}, err
	}
	if t.isServerSide(r) {
		return k.run(ctx, b, t, r.only(first.named), "--force-conflicts")
	}
	return k.run(ctx, b, t, r.only(first.named))
}

func (kubectl) run(ctx context.Context, b *batch, t *trial, r revision, flags ...string) (attempt, error) {
	top, err := b.checkOut(t, r)
	if err != nil {
		return attempt{}, err
	}
	arguments := []string{
		"apply", "--output=name", "--filename", filepath.Join(top, t.namespace, manifestsFile),
		fmt.Sprint("--server-side=", t.isServerSide(r)),
	}
	command := b.command(ctx, "kubectl", append(arguments, flags...)...)
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if command.ProcessState == nil {
		return attempt{}, err
	}

	// A conflict's message does not name its object, so the failing ones are those that kubectl does not print.
	ended := attempt{failed: err != nil, message: stderr.String()}
	applied := strings.Fields(string(stdout))
	for _, each := range r.all() {
		printed := strings.ToLower(kube.KeyOf(each.object).GroupKind.String()) + "/" + each.object.GetName()
		if !slices.Contains(applied, printed) {
			ended.named = append(ended.named, each.id)
		}
	}
	if ended.failed != (len(ended.named) > 0) {
		return ended, fmt.Errorf("kubectl's exit code does not fit its output: %s%s", stdout, ended.message)
	}
	return ended, nil
}
