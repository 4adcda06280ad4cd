package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFixLeavesAFileThatAnotherTargetNeeds(t *testing.T) {
	t.Parallel()
	const targets = "version: 1\ndeployer: kubectl\ntargets:\n- {name: staging, paths: [base/web.yaml], substitute: {NAME: web}}\n- {name: production, paths: [prod], substitute: {NAME: other}}"
	link := func(create func(target, name string) error) func(*world) {
		return func(w *world) { w.ok(create(w.dir+"/base/web.yaml", w.dir+"/prod/web.yaml")) }
	}
	overlay := func(text string) func(*world) { return func(w *world) { w.write("prod/kustomization.yaml", text) } }
	for name, each := range map[string]struct {
		share func(*world)
		flags string
	}{
		"by a link":                     {share: link(os.Symlink)},
		"by a hard link":                {share: link(os.Link)},
		"as an overlay's base":          {share: overlay("resources: [../base]\nnamePrefix: prod-")},
		"a target that is not selected": {share: link(os.Symlink), flags: "--target=staging"},
		"an overlay, with paths given":  {share: overlay("resources: [../base]"), flags: "base/web.yaml --substitute=NAME=web"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.autoscaledWeb("kubectl")
			original := strings.Replace(deployment("web", "web:1", 2), "name: web", "name: ${NAME}", 1)
			w.write("base/web.yaml", original)
			w.write("base/kustomization.yaml", "resources: [web.yaml]")
			w.write("prod/.keep")
			w.write(".ssa-preflight.yaml", targets)
			each.share(w)
			w.run(append([]string{"fix"}, strings.Fields(each.flags)...)...).exits(0).says("Ceded 0 conflicts", "Left `base/web.yaml` as it is, since `production` may need")
			equal(t, "the file", w.read("base/web.yaml"), original)
		})
	}
}

func TestFixMakesOneEditForTwoTargetsThatAgree(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"web", "other"} {
		w.apply("kubectl", strings.Replace(deployment("web", "web:1", 2), "name: web", "name: "+name, 1), hpa(name, 2))
		w.scale("kube-controller-manager", name, 5)
	}
	named := func(replicas int) string {
		return strings.Replace(deployment("web", "web:1", replicas), "name: web", "name: ${NAME}", 1)
	}
	w.write("web.yaml", named(2))
	w.ok(errors.Join(os.Symlink("web.yaml", w.dir+"/soft.yaml"), os.Link(w.dir+"/web.yaml", w.dir+"/hard.yaml")))
	w.write(".ssa-preflight.yaml", "version: 1\ndeployer: kubectl\nsubstitute: {NAME: web}\ntargets: [{name: a, paths: [web.yaml]}, "+
		"{name: b, paths: [web.yaml], substitute: {NAME: other}}, {name: c, paths: [soft.yaml]}, {name: d, paths: [hard.yaml]}]")
	w.run("fix").exits(0)
	for _, name := range []string{"web.yaml", "soft.yaml", "hard.yaml"} {
		equal(t, name, w.read(name), named(0))
	}
}

func TestFixKeepsTheOwner(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("kubectl")
	path := filepath.Join(w.dir, w.write("web.yaml", deployment("web", "web:1", 2)))
	if os.Chown(path, 1234, 5678) != nil {
		t.Skip("only root can give a file away")
	}
	w.run("fix", "web.yaml").exits(0).says("Ceded 1")
	info, err := os.Stat(path)
	w.ok(err)
	equal(t, "the owner", fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid, info.Sys().(*syscall.Stat_t).Gid), "1234 5678")
}

func TestFixLeavesAFileThatWasReplaced(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("kubectl")
	w.write("first.yaml", deployment("web", "web:1", 2))
	replacement := "# older than the run, and longer\n" + w.read("first.yaml")
	w.write("new.txt", replacement)
	w.through(func(response http.ResponseWriter, request *http.Request, _ int, forward http.Handler) {
		_ = os.Rename(w.dir+"/new.txt", w.dir+"/first.yaml") // it fails after the first request
		forward.ServeHTTP(response, request)
	})
	w.run("fix", "first.yaml").exits(2).says("first.yaml changed during the check")
	equal(t, "the file", w.read("first.yaml"), replacement)
}

func TestManyCedesInOneObjectShareTheirSteps(t *testing.T) {
	w := newWorld(t)
	options := func(count int, value string) string {
		data := "kept: always"
		for index := range count {
			data += fmt.Sprintf(", option-%02d: %s", index, value)
		}
		return configMap("options", data)
	}
	w.apply("tuner", options(60, "theirs"))
	w.write(".ssa-preflight.yaml", "version: 1\nrules: [{action: cede, field: .data.option-*, reason: They are tuned}]")

	hazards := w.check(w.write("options.yaml", options(60, "theirs"))).result().Objects[0].Hazards
	contains(t, hazards[0].Steps[0].Code, "option-59")
	contains(t, hazards[59].Steps[0].Text, "The steps for `.data.option-00`")

	conflicts := w.check(w.write("options.yaml", options(60, "ours"))).result().Objects[0].Conflicts
	contains(t, conflicts[0].Fix, "option-59")
	equal(t, "the last one's fix", conflicts[59].Fix, "The steps for `.data.option-00` cede this object's other fields too.")
	w.run("fix", "options.yaml").exits(0).says("Ceded 60 conflicts")
	equal(t, "the file", w.read("options.yaml"), options(0, ""))
}

// A write in place could be cut short, and leave a file that is neither the old nor the new.
func TestFixReplacesALinkedFileInOneStep(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("kubectl")
	w.write("web.yaml", deployment("web", "web:1", 2))
	w.ok(os.Link(w.dir+"/web.yaml", w.dir+"/backup"))
	w.run("fix", "web.yaml").exits(0)
	equal(t, "the manifest", w.read("web.yaml"), deployment("web", "web:1", 0))
	equal(t, "the file that it was", w.read("backup"), deployment("web", "web:1", 2))
}
