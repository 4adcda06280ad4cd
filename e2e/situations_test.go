package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// A situation is a txtar file. Its sections are a history ("apply MANAGER", "force", "create", "patch",
// "client-side" and "scale MANAGER NAME COUNT"), then the "pull request", then the digest that we "want".
type situation struct {
	name, want string
}

// play builds a folder's situations in the world's namespace, and returns all that their histories wrote.
func (w *world) play(folder string) (situations []situation, written []string) {
	files, err := filepath.Glob("testdata/" + folder + "/*.txtar")
	w.ok(err)
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		w.ok(err)
		each := situation{name: strings.TrimSuffix(filepath.Base(file), ".txtar")}
		var updates updateOrder
		for _, section := range archive.Files {
			verb, manager, _ := strings.Cut(section.Name, " ")
			text := string(section.Data)
			updates.keep(verb, manager)
			switch verb {
			case "pull":
				w.write("k8s/"+each.name+".yaml", text)
			case "want":
				each.want = w.expand(strings.TrimSpace(text))
			case "scale":
				var name string
				var count int
				_, err := fmt.Sscan(manager, &manager, &name, &count)
				w.ok(err)
				w.scale(manager, name, count)
			default:
				map[string]func(string, ...string){"apply": w.apply, "force": w.force, "create": w.create, "patch": w.patch, "client-side": w.clientSide}[verb](manager, text)
				written = append(written, text)
			}
		}
		situations = append(situations, each)
	}
	return situations, written
}

func TestFixKeepsTheFilesEncoding(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	saved := func(text string) string {
		return "# déjà vu 🚀\r\n" + strings.ReplaceAll(configMap("first", "")+"---\n"+text, "\n", "\r\n")
	}
	for _, each := range []encoding.Encoding{
		encoding.Nop,
		unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		before, err := each.NewEncoder().String(saved(deployment("web", "web:1", 2)))
		w.ok(err)
		want, err := each.NewEncoder().String(saved(deployment("web", "web:1", 0)))
		w.ok(err)
		path := filepath.Join(w.dir, w.write("k8s/web app.YML", before))
		w.ok(os.Chmod(path, 0o640))
		w.run("fix", "k8s", "--field-manager", "deployer").exits(0)
		equal(t, "the file", w.read("k8s/web app.YML"), want)
		info, err := os.Stat(path)
		w.ok(err)
		equal(t, "its permissions", info.Mode().Perm(), 0o640)
	}
}

func TestFixLeavesAFileThatItWouldGarble(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	web := deployment("web", "web:1", 2)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(web + "# ")
	w.ok(err)
	for damage, before := range map[string]string{
		"half a surrogate pair":      wide + "\x3d\xd8\n\x00",
		"an odd number of bytes":     wide + "x",
		"Latin-1 after a UTF-8 mark": "\ufeff" + web + "---\n# caf\xe9\n",
	} {
		file := w.write("web.yaml", before)
		w.run("fix", file, "--field-manager", "deployer").exits(2).
			says("web.yaml has bytes that are not valid", "save it as valid UTF-8")
		equal(t, "the file with "+damage, w.read(file), before)
	}
}

func TestSituations(t *testing.T) {
	w := newWorld(t)
	situations, written := w.play("situations")
	w.dump("dump.yaml", written...)
	w.run("snapshot", "k8s", "--field-manager", "deployer", "--output", "snapshot.json").exits(0)

	var liveResult *api.Result
	for _, mode := range [][]string{{"--cluster", "live"}, {"--cluster", "mirror"}, {"--state", "dump.yaml"}, {"--state", "snapshot.json"}} {
		result := w.check(append(mode, "k8s", "--field-manager", "deployer", "-n", "$NS")...).exits(1).result()
		liveResult = cmp.Or(liveResult, result)
		for _, each := range situations {
			objects := slices.DeleteFunc(slices.Clone(result.Objects), func(o api.ObjectResult) bool { return o.File != "k8s/"+each.name+".yaml" })
			want := each.want
			if mode[1] == "dump.yaml" { // it cannot show that there is no autoscaler
				want = strings.Replace(want, "kube-controller-manager blocks force proven", "kube-controller-manager blocks review", 1)
			}
			if got := digest(objects); got != want {
				t.Errorf("%s with %s gives:\n%s\nwant:\n%s\n%s", each.name, mode[1], got, want, objects[0].Message)
			}
			for _, object := range objects {
				if wantInexact := object.Kind == "Secret" && mode[1] == "snapshot.json"; object.Inexact != wantInexact {
					t.Errorf("%s with %s: inexact is %t: %s", each.name, mode[1], object.Inexact, object.InexactReason)
				}
			}
		}
	}
	conflictsOf := func(name string) []api.Conflict {
		return liveResult.Objects[slices.IndexFunc(liveResult.Objects, func(o api.ObjectResult) bool { return o.Name == name })].Conflicts
	}

	t.Run("details", func(t *testing.T) {
		scaled := conflictsOf("scaled")[0]
		equal(t, "the conflict", fmt.Sprint(scaled.Operation, " ", scaled.Subresource, " ", scaled.Live, scaled.Proposed, scaled.Line), "Update scale 6 2 5")
		equal(t, "the owner", scaled.Owner, w.expand("HorizontalPodAutoscaler $NS/scaled (2 to 9 replicas)"))
		contains(t, conflictsOf("queue")[0].Owner, "ScaledObject", "0 to 30 replicas")

		older := conflictsOf("older")[0]
		equal(t, "the older version's conflict", fmt.Sprintf("%v %t %s %d", older.Live, older.ProposedUnknown, older.OwnerAPIVersion, older.Line), "80 true autoscaling/v1 1")
		respelled := conflictsOf("respelled")[0]
		equal(t, "the respelled value", fmt.Sprintf("%v %t", respelled.Proposed, respelled.OwnershipOnly), "2 true")
		dotted := conflictsOf("dotted")
		equal(t, "the live values of a.b and a: {b}", fmt.Sprintf("%v %v", dotted[0].Live, dotted[1].Live), "flat nested")

		both := conflictsOf("both")
		contains(t, both[1].Fix, "cede the others first, then force once", `"both:hotfix"`, "--force-conflicts --field-manager=deployer -n "+w.namespace+" -f k8s/cede-and-force.yaml")
		equal(t, "the time is known", both[1].Time != "", true)
		contains(t, conflictsOf("tracked")[0].Reason, "Argo CD", "must be reconfigured")
		contains(t, conflictsOf("stranger")[0].Fix, "--show-managed-fields")
		for _, object := range liveResult.Objects {
			if blamed := map[string]string{"swapped": "tcpSocket`, set by `kubectl-edit`", "recreated": "`.spec.strategy.rollingUpdate`, a default"}[object.Name]; blamed != "" {
				contains(t, object.Message, blamed)
			}
		}
		contains(t, conflictsOf("required")[0].Reason, "could no longer create", "Required value")
	})

	t.Run("fix, then a real apply keeps each ceded value", func(t *testing.T) {
		w.T = t
		before := w.read("k8s/hpa.yaml")
		w.run("fix", "k8s", "--field-manager", "deployer", "--dry-run").exits(0).says("-  replicas: 2", "Would cede")
		equal(t, "the file after --dry-run", w.read("k8s/hpa.yaml"), before)
		w.run("fix", "k8s", "--field-manager", "deployer").exits(0).says("Left for you")
		equal(t, "the fixed file", w.read("k8s/hpa.yaml"), strings.Replace(before, "  replicas: 2 # two is plenty\n", "", 1))

		after := w.check("k8s", "--field-manager", "deployer").result()
		for index, object := range liveResult.Objects {
			cedes := slices.DeleteFunc(slices.Clone(object.Conflicts), func(c api.Conflict) bool { return c.Decision != api.DecisionCede })
			if len(object.Edits) == 0 {
				continue
			}
			if fixed := after.Objects[index]; len(fixed.Conflicts) != len(object.Conflicts)-len(cedes) || len(fixed.Hazards) > 0 {
				t.Errorf("after fix, %s has:\n%s", object.Title(), digest(after.Objects[index:index+1]))
			}
			documents := strings.Split(w.read(object.File), "---\n")
			text := documents[slices.IndexFunc(documents, func(text string) bool { return strings.Contains(text, "{name: "+object.Name) })]
			for _, cede := range cedes {
				kept := w.value(text, cede.Field)
				w.ok(w.send(kube.Apply("deployer", nil, len(cedes) < len(object.Conflicts)), text))
				equal(t, object.Title()+" "+cede.Field+" after a real apply", fmt.Sprint(w.value(text, cede.Field)), fmt.Sprint(kept))
			}
		}
	})
}
