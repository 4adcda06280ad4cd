package deploy_test

import (
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/deploytest"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestChangesNothing(t *testing.T) {
	const spec = ", spec: {replicas: 2}"
	for name, each := range map[string]struct {
		live, after string
		want        bool
	}{
		"the server's counters":      {`metadata: {generation: 1, resourceVersion: "7"}`, `metadata: {generation: 2, resourceVersion: "8"}`, true},
		"the status":                 {"status: {replicas: 1}", "status: {}", true},
		"a first bookkeeping mark":   {"metadata: {}", `metadata: {annotations: {deprecated.daemonset.template.generation: "2"}}`, true},
		"another annotation":         {"metadata: {annotations: {team: north}}", "metadata: {annotations: {team: south}}", false},
		"a label":                    {"metadata: {}", "metadata: {labels: {generation: one}}", false},
		"a field named as a counter": {"data: {generation: one}", "data: {generation: two}", false},
	} {
		t.Run(name, func(t *testing.T) {
			situation := deploytest.Situation{Manifest: each.after + spec, Live: each.live + spec, Owners: "us .spec.replicas"}
			if got := situation.Change(t).Status == api.StatusUnchanged; got != each.want {
				t.Errorf("got %t, want %t", got, each.want)
			}
		})
	}
}
