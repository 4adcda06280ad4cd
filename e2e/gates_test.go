package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// newerThan128 has an object for each feature gate that Kubernetes turned on from 1.29 to 1.34. With newer unset,
// the objects are the same but for the gated part.
func newerThan128(newer bool) (documents []string) {
	part := func(text string) string { return map[bool]string{true: text}[newer] }
	workload := func(name, inPod, inContainer string) {
		documents = append(documents, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: "+name+"}, spec: {selector: {matchLabels: {a: b}}, template: "+
			"{metadata: {labels: {a: b}}, spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: a, image: a, "+part(inContainer)+"}], "+part(inPod)+"}}}}")
	}
	workload("sidecar", "initContainers: [{name: b, image: b, restartPolicy: Always}]", "")
	workload("sleep", "", "lifecycle: {preStop: {sleep: {seconds: 5}}}")
	workload("no-sleep", "", "lifecycle: {preStop: {sleep: {seconds: 0}}}")
	workload("label-keys", "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {}, matchLabelKeys: [a]}]}}", "")
	workload("read-only", "", "volumeMounts: [{name: a, mountPath: /a, readOnly: true, recursiveReadOnly: Enabled}]")
	workload("env-name", "", "env: [{name: 'Logging:Level', value: a}]")
	workload("env-prefix", "", "envFrom: [{prefix: 'a:', configMapRef: {name: a}}]")
	workload("search", "dnsConfig: {searches: [_a.example.com]}", "")
	workload("resize", "", "resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]")
	workload("users", "hostUsers: false", "")
	workload("proc", "hostUsers: false", "securityContext: {procMount: Unmasked}")
	workload("groups", "securityContext: {supplementalGroupsPolicy: Strict}", "")
	workload("selinux", "securityContext: {seLinuxChangePolicy: Recursive}", "")
	workload("pod-resources", "resources: {limits: {cpu: 1}}", "")
	workload("claims", "resourceClaims: [{name: a, resourceClaimName: a}]", "resources: {claims: [{name: a}]}")
	for name, distribution := range map[string]string{"close": "PreferClose", "zone": "PreferSameZone"} {
		documents = append(documents, "{apiVersion: v1, kind: Service, metadata: {name: "+name+"}, spec: {ports: [{port: 80}], "+part("trafficDistribution: "+distribution)+"}}")
	}
	return append(seq.Set(documents),
		"{apiVersion: v1, kind: Service, metadata: {name: dual}, spec: {ports: [{port: 80}], "+part("ipFamilyPolicy: RequireDualStack")+"}}",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: managed}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}, "+part("managedBy: example.com/a")+"}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: class}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+part("volumeAttributesClassName: a")+"}}")
}

// TestAgainstAClusterThatNoSandboxEmulates holds a copy to the answers of a real 1.31. It may only say less.
func TestAgainstAClusterThatNoSandboxEmulates(t *testing.T) {
	noGolden(t, "the cluster draws the Services' addresses")
	t.Parallel()
	w := worldOn(t, olderServer(t, "kube-apiserver-1.31", "v1.31"))
	answers := func(ran outcome) []string {
		return seq.Map(ran.result().Objects, func(o api.ObjectResult) string { return fmt.Sprint(o.Name, " ", o.Status, " ", o.Cause) })
	}
	compare := func() (ofCluster string) {
		ran := w.liveAndCopied(w.write("k8s.yaml", newerThan128(true)...))
		want := answers(ran[0])
		for _, copied := range ran[1:] {
			for index, got := range answers(copied) {
				if got != want[index] && !strings.HasPrefix(got, "dual unchecked") { // such a cluster does not tell its IP families
					t.Errorf("the copy says %q, and the cluster %q", got, want[index])
				}
			}
		}
		return strings.Join(want, "\n")
	}
	contains(t, compare(), "env-name rejected", "no-sleep rejected", "search rejected", "zone rejected", "dual rejected", "sidecar created")
	w.apply("deployer", newerThan128(false)...)
	contains(t, compare(), "users unchanged", "resize unchanged", "managed rejected immutable", "sleep configured", "close configured")
}
