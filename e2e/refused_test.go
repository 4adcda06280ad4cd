package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var seeds = flag.Uint64("seeds", 1, "how many seeds TestARefusedEditNeverPasses tries")

// slot stands in a repository of testdata/refused wherever a text ends up in a label or a key of a deployed object.
const slot = "SLOT"

// refusedTexts are neither a label's value nor a key.
var refusedTexts = []string{"two words", strings.Repeat("long", 70)}

// editable is a repository in testdata/refused. Its comment has one way to check it on each line: the first covers
// all that is deployed, and the others are what a team might run in its place.
type editable struct {
	*world
	whole   []string
	partial [][]string
	files   []string
}

func unpackEditable(w *world, name string) editable {
	archive, err := txtar.ParseFile("testdata/refused/" + name + ".txtar")
	w.ok(err)
	ways := seq.Map(strings.Split(strings.TrimSpace(string(archive.Comment)), "\n"), strings.Fields)
	repository := editable{world: w, whole: ways[0], partial: ways[1:]}
	for _, file := range archive.Files {
		w.write(file.Name, string(file.Data))
		if strings.Contains(string(file.Data), slot) {
			repository.files = append(repository.files, file.Name)
		}
	}
	w.git(".", "init -qb main", "remote add origin "+ownAddress, "add .", "commit -qm base")
	return repository
}

// edited runs a check while the file has a text that the server refuses.
func (e editable) edited(file, text string, check func() outcome) outcome {
	original := e.read(file)
	defer e.write(file, original)
	e.write(file, strings.Replace(original, slot, text, 1))
	return check()
}

// ownCluster covers all that is deployed to the run's own cluster, which is what a role or a snapshot is for.
func (e editable) ownCluster(more ...string) []string {
	isOwn := func(flag string) bool { return !strings.HasPrefix(flag, "--cluster-context") }
	return append(seq.Where(e.whole, isOwn), more...)
}

// identities gives kubeconfigs with all rights, with each role that `rbac` prints, and with none.
func (e editable) identities() map[string]string {
	roleFor := func(account string, arguments ...string) string {
		return e.kubeconfigFor(e.become(account, arguments...))
	}
	return map[string]string{
		"admin":    e.kubeconfig,
		"dry runs": roleFor("runner", e.ownCluster()...),
		"reads":    roleFor("reader", e.ownCluster("--cluster=mirror")...),
		"nothing":  roleFor("nobody", e.write("../unrelated.yaml", "{apiVersion: v1, kind: LimitRange, metadata: {name: a}}"), "--deployer=kubectl"),
	}
}

func oneOf[Item any](random *rand.Rand, items ...Item) Item { return items[random.IntN(len(items))] }

// randomFlags leaves out --fail-on, --unit and --target, with which a user says what may pass.
func (e editable) randomFlags(random *rand.Rand, base string) []string {
	flags := slices.Clone(e.whole)
	if random.IntN(5) > 0 { // without a base, no run can know of a file that it is not pointed at
		flags = slices.Concat(oneOf(random, append(e.partial, e.whole)...), oneOf(random, []string{base}, []string{base, "--changed-only"}))
	}
	flags = append(flags, oneOf(random, "--cluster=live", "--cluster=live", "--cluster=mirror", "--cluster=embedded", "--state=../state.json"))
	for _, optional := range []string{"--on-error=halt", "--force-conflicts", "--show-values=safe"} {
		if random.IntN(4) == 0 {
			flags = append(flags, optional)
		}
	}
	return flags
}

func TestARefusedEditNeverPasses(t *testing.T) {
	noGolden(t, "its runs depend on -seeds")
	t.Parallel()
	c := newController(t, "kubectl", false, slices.Concat(fluxKinds, argoKinds)...)
	for index, name := range []string{"flux", "argocd", "helm", "kustomize"} {
		t.Run(name, func(t *testing.T) {
			e := unpackEditable(checkoutOn(t, c.server), name)
			base := e.commit()
			whole := func() outcome { return e.check(append([]string{base}, e.whole...)...) }

			// The repository is sound, and a server does refuse an edit of each file.
			e.check(e.whole...).exits(0)
			for _, file := range e.files {
				objects := e.edited(file, refusedTexts[0], whole).exits(1).result().Objects
				if !slices.ContainsFunc(objects, func(o api.ObjectResult) bool { return o.Cause == api.CauseInvalid }) {
					t.Fatalf("no server refuses the edit of %s:\n%s", file, digest(objects))
				}
			}

			e.run(append([]string{"snapshot"}, e.ownCluster("--output=../state.json")...)...).exits(0)
			identities := e.identities()
			for seed := range *seeds {
				random := rand.New(rand.NewPCG(seed, uint64(index)))
				for range 12 {
					file, flags := oneOf(random, e.files...), e.randomFlags(random, base)
					rights := oneOf(random, "admin", "dry runs", "reads", "nothing")
					e.kubeconfig = identities[rights]
					ran := e.edited(file, oneOf(random, refusedTexts...), func() outcome { return e.check(flags...) })
					what := fmt.Sprintf("seed %d: an edit of %s, checked with %v and the rights %q,", seed, file, flags, rights)
					if ran.code == 0 {
						t.Errorf("%s passes:\n%.3000s", what, ran.stdout)
					} else if ran.stdout == "" {
						t.Errorf("%s gives no report: %s", what, ran.stderr)
					}
				}
			}
		})
	}
}
