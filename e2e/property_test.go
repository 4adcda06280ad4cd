package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// randomDeployment draws from few values, so that managers often agree as well as disagree.
func randomDeployment(random *rand.Rand, name string) string {
	maybe := func(format string) string {
		if random.IntN(2) == 0 {
			return ""
		}
		return fmt.Sprintf(format, 2+random.IntN(2))
	}
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: %[1]s\n", name) +
		maybe("  labels:\n    example.com/tier.level: l%d\n") + "spec:\n" + maybe("  replicas: %d\n") + maybe("  minReadySeconds: %d\n") +
		fmt.Sprintf("  selector: {matchLabels: {app: %[1]s}}\n  template:\n    metadata: {labels: {app: %[1]s}}\n    spec:\n", name) +
		maybe("      nodeSelector: {zone: z%d}\n") +
		fmt.Sprintf("      containers:\n        - name: app\n          image: app:%d\n", random.IntN(2)) +
		maybe("          args: [run, level-%d]\n") + maybe("          resources: {limits: {cpu: %d000m}}\n") +
		"          env:\n            - {name: FIXED, value: x}\n" + maybe("            - {name: A, value: v%d}\n") + maybe("            - name: STAKATER_MAP\n              value: v%d\n")
}

func causes(err error) []string {
	var found []string
	var status apierrors.APIStatus
	if errors.As(err, &status) && apierrors.IsConflict(status.(error)) {
		for _, cause := range status.Status().Details.Causes {
			owner := managedfields.ParseCause(cause.Message)
			found = append(found, fmt.Sprint(cause.Field, " ", owner.Manager, " ", owner.Operation))
		}
	}
	slices.Sort(found)
	return found
}

// writeHistories lets random writers at some Deployments, and writes the next manifest of each to the folder k8s.
func (w *world) writeHistories(random *rand.Rand, histories int) {
	writers := []string{"deployer", "deployer", "Terraform", "kubectl-edit", "kubectl-client-side-apply", "Reloader", "tuner"}
	w.write(".ssa-preflight.yaml", "version: 1\nmanagers: [{name: tuner, class: controller, fields: ['*.resources', '*.args', '*.nodeSelector']}]")
	for index := range histories {
		name := fmt.Sprintf("d%03d", index)
		w.apply("deployer", randomDeployment(random, name))
		if random.IntN(2) == 0 {
			w.apply("platform", hpa(name, 1))
		}
		for range random.IntN(4) {
			switch writer, next := writers[random.IntN(len(writers))], randomDeployment(random, name); random.IntN(4) {
			case 0:
				w.scale([]string{"kubectl", "kube-controller-manager"}[random.IntN(2)], name, random.IntN(5))
			case 1:
				w.ok(w.send(kube.Write{Manager: writer, Patch: types.StrategicMergePatchType}, next))
			default:
				w.force(writer, next)
			}
		}
		w.write("k8s/"+name+".yaml", randomDeployment(random, name))
	}
}

func TestPredictionsHoldForRandomHistories(t *testing.T) {
	noGolden(t, "which of its many writes fall into one second is a matter of timing")
	w := newWorld(t)
	const seed, histories = 20_261_225, 120
	random := rand.New(rand.NewPCG(seed, seed))
	w.writeHistories(random, histories)

	seen := map[string]int{}
	result := w.check("k8s", "--field-manager", "deployer").exits(1).result()
	original := map[string]string{}
	for _, object := range result.Objects {
		original[object.File] = w.read(object.File)
	}
	w.run("fix", "k8s", "--field-manager", "deployer").exits(0)
	for _, object := range result.Objects {
		text, before := original[object.File], w.get(original[object.File])
		var predicted []string
		for _, conflict := range object.Conflicts {
			predicted = append(predicted, fmt.Sprint(conflict.Field, " ", conflict.Manager, " ", conflict.Operation))
		}
		slices.Sort(predicted)
		err := w.send(kube.Apply("deployer", nil, false), text)
		equal(t, object.Name+"'s conflicts", strings.Join(predicted, "\n"), strings.Join(causes(err), "\n"))
		equal(t, object.Name+" fails", object.Status == api.StatusConflict || object.Status == api.StatusRejected, err != nil)
		seen[string(object.Status)]++
		if err == nil {
			after := w.get(text)
			changed := after.GetGeneration() != before.GetGeneration() || !fields.Equal(after.Object["metadata"].(map[string]any)["labels"], before.Object["metadata"].(map[string]any)["labels"])
			equal(t, object.Name+" is configured", object.Status == api.StatusConfigured, changed)
			for _, hazard := range object.Hazards {
				seen[string(hazard.Code)]++
				switch hazard.Code {
				case api.HazardReset:
					equal(t, object.Name+"'s reset replicas", w.value(text, hazard.Field), any(int64(1)))
				case api.HazardLingers, api.HazardCollateral:
					equal(t, object.Name+" keeps "+hazard.Field, w.value(text, hazard.Field) != nil, hazard.Code == api.HazardLingers)
				}
			}
		}
		if len(object.Conflicts) == 0 || object.Cause != "" {
			continue
		}

		// The fixed manifest applies, with a force only where something other than a cede remains.
		remains := len(object.Edits) == 0 || slices.ContainsFunc(object.Conflicts, func(c api.Conflict) bool { return c.Decision != api.DecisionCede })
		w.ok(w.send(kube.Apply("deployer", nil, remains), w.read(object.File)))
		for _, conflict := range object.Conflicts {
			want := conflict.Proposed
			if conflict.Decision == api.DecisionCede && len(object.Edits) > 0 {
				want = conflict.Live
			}
			seen[string(conflict.Decision)]++
			equal(t, object.Name+"'s advice is proven", conflict.Proven, conflict.Decision != api.DecisionReview)
			if got := w.value(text, conflict.Field); !fields.Equal(got, want) {
				t.Errorf("%s %s is %v after the %s, want %v", object.Name, conflict.Field, got, conflict.Decision, want)
			}
		}
	}
	for _, sort := range []string{"configured", "cede", "force", "review", "reset", "lingers"} {
		if seen[sort] == 0 {
			t.Errorf("the histories never led to %s: %v", sort, seen)
		}
	}
}
