package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// changed times a change of every object, at a 40 ms round trip.
func (b *bench) changed() {
	modes := []string{"live", "mirror"}
	small := b.deploy(1_000)
	diff := b.kubectlDiff(small)
	ofSmall := map[string]measurement{}
	for _, mode := range modes {
		ofSmall[mode] = b.checkChanged(small, mode)
		longer("`"+mode+"`, 1,000 changed objects, 40 ms round trip", ofSmall[mode], "`kubectl diff`", diff, 1.25)
	}
	if !*large {
		return
	}

	big := b.deploy(10_000)
	for _, mode := range modes {
		scales("`"+mode+"`, 40 ms, all changed", ofSmall[mode], b.checkChanged(big, mode), 1000)
	}
}

func (b *bench) checkChanged(workload fleet, mode string) measurement {
	verify := func(stdout []byte) error {
		var result api.Result
		if err := json.Unmarshal(stdout, &result); err != nil {
			return err
		}
		changed := 0
		for _, object := range result.Objects {
			if object.Status == api.StatusConfigured || object.Status == api.StatusConflict {
				changed++
			}
		}
		if changed != workload.objects() {
			return fmt.Errorf("%d objects change, want %d", changed, workload.objects())
		}
		return expect(workload.conflicts())(stdout)
	}
	return measure(filepath.Join(workload.dir, "next"), verify,
		*binary, "check", "k8s", "--field-manager", manager, "--format", "json",
		"--kubeconfig", b.far, "--cluster", mode)
}

func (b *bench) kubectlDiff(workload fleet) measurement {
	verify := func(stdout []byte) error {
		changed := bytes.Count(stdout, []byte("\n+    "+releaseLabel+": "))
		if changed != workload.objects() {
			return fmt.Errorf("%d objects change, want %d", changed, workload.objects())
		}
		return nil
	}
	return measure(filepath.Join(workload.dir, "next"), verify,
		"kubectl", "--kubeconfig", b.far, "--cache-dir", b.dir,
		"diff", "--server-side", "--force-conflicts", "--concurrency", "64", "--field-manager", manager, "-f", "k8s")
}
