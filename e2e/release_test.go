package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// A runner in Kubernetes runs the action's own entry point and arguments, and never the image's.
func TestActionNamesTheImagesEntryPoint(t *testing.T) {
	w := newWorld(t)
	w.dir = repository
	var action struct {
		Runs struct {
			Entrypoint string
			Args       []string
		}
	}
	w.ok(yaml.Unmarshal([]byte(w.read("action.yml")), &action))
	for _, dockerfile := range []string{"Dockerfile", "hack/release.Dockerfile"} {
		contains(t, w.read(dockerfile), fmt.Sprintf("ENTRYPOINT [%q]\nCMD %q\n", action.Runs.Entrypoint, action.Runs.Args))
	}
}

// The release's named steps run against a real Git remote, which like GitHub lets only one token move a tag.
// Stand-ins for docker, jq and gh record their arguments.
func TestReleaseWorkflow(t *testing.T) {
	t.Parallel()
	need(t, "git", "git version", "--version")
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Name, Run string
				Env       map[string]string
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(repository, ".github/workflows/release.yml"))
	if err := cmp.Or(err, yaml.Unmarshal(text, &workflow)); err != nil {
		t.Fatal(err)
	}
	for releaseToken, wantExit := range map[string]int{"may-write-workflows": 0, "": 1} {
		w := worldOn(t, live)
		for _, program := range []string{"docker", "gh", "jq"} {
			w.write("bin/"+program, "#!/bin/sh\necho "+program+" \"$@\" >>"+w.dir+"/calls; echo sha256:index\n")
		}
		w.write("hook", "#!/bin/sh\n[ \"$1\" != refs/tags/v1 ] || [ \"$GH_TOKEN\" = may-write-workflows ]\n")
		w.write("action.yml", "runs:\n  image: Dockerfile\n")
		w.write("setup/action.yml", "")
		w.write("dist/checksums.txt", "abc  ssa-preflight_linux_amd64.tar.gz\n")
		w.exec("", "sh", "-ec", `chmod +x bin/* hook; touch env; git init -q --bare remote; git init -q; git remote add origin "$PWD/remote"; git add action.yml
			git -c user.name=a -c user.email=a@example.com commit -qm first; git push -q origin HEAD:refs/tags/v1; mv hook remote/hooks/update`).exits(0)

		var last outcome
		for _, step := range workflow.Jobs["release"].Steps {
			if step.Name == "" || last.code != 0 {
				continue
			}
			w.env = append(strings.Fields(w.read("env")), "PATH="+w.dir+"/bin:"+os.Getenv("PATH"), "VERSION=v1.2.3", "GITHUB_REPOSITORY=Acme/Shop", "GITHUB_SERVER_URL=https://git.example.com", "GITHUB_ENV=env", "GH_TOKEN=workflow")
			if strings.Contains(step.Env["GH_TOKEN"], "secrets.RELEASE_TOKEN") {
				w.env = append(w.env, "GH_TOKEN="+cmp.Or(releaseToken, "workflow"))
			}
			last = w.exec("", "bash", "-ec", step.Run)
		}
		last.exits(wantExit)
		contains(t, w.read("calls"), "--platform linux/amd64,linux/arm64", "gh release create v1.2.3")
		w.exec("", "git", "-C", "remote", "show", "v1.2.3:action.yml").exits(0).says("image: docker://ghcr.io/acme/shop@sha256:index")
		w.exec("", "git", "-C", "remote", "show", "v1.2.3:setup/release").exits(0).says("https://git.example.com/Acme/Shop/releases/download/v1.2.3\nabc  ")
		if wantExit == 0 {
			w.exec("", "git", "-C", "remote", "show", "v1:action.yml").exits(0).says("docker://")
		} else {
			last.says("v1.2.3 is released, but v1 did not move", "RELEASE_TOKEN")
		}
	}
}

func TestSetupActionChecksTheReleasesSum(t *testing.T) {
	need(t, "curl", "curl", "--version")
	w := newWorld(t)
	script, err := os.ReadFile(filepath.Join(repository, "setup/install.sh"))
	w.ok(err)
	w.write("setup/install.sh", string(script))
	for _, name := range []string{"go.mod", "go.sum", "cmd/a.go", "internal/a.go", "preflight/a.go", "report/a.go"} {
		w.write(name, name)
	}
	w.write("ssa-preflight", "released")
	w.exec("", "tar", "-czf", "archive", "ssa-preflight").exits(0)
	h, archive := w.newHost(), fmt.Sprintf("ssa-preflight_v1_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	w.env = []string{"RUNNER_TEMP=" + w.dir + "/runner", "GITHUB_PATH=" + w.dir + "/path", "GITHUB_OUTPUT=" + w.dir + "/output"}
	find := func() outcome {
		w.write("output", "")
		return w.exec("", "bash", "setup/install.sh", "find")
	}

	find().exits(0)
	unreleased := w.read("output")
	contains(t, unreleased, "key=ssa-preflight-binary-")
	w.write("internal/a.go", "edited")
	find().exits(0)
	lacks(t, w.read("output"), unreleased)

	w.write("setup/release", h.URL+"\n"+strings.TrimPrefix(digestOf([]byte(w.read("archive"))), "sha256:")+"  "+archive+"\n")
	find().exits(0).says("built from source")
	h.put("/"+archive, []byte(w.read("archive")+"more"))
	find().exits(1).says("does not have the SHA-256 sum")
	w.exec("", "ls", "-A", "runner/ssa-preflight-bin/ssa-preflight").exits(2)
	h.put("/"+archive, []byte(w.read("archive")))
	find().exits(0)
	equal(t, "the binary", w.read("runner/ssa-preflight-bin/ssa-preflight"), "released")
	contains(t, w.read("path"), w.dir+"/runner/ssa-preflight-bin\n")
	lacks(t, w.read("output"), "key=")
}
