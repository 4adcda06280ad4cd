package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// planted is a Secret's values: one that is too short to cut out of a sentence, and one that a URL has to escape.
type planted struct{ pin, long string }

// newPlanted takes letters that no report has side by side.
func newPlanted(random *rand.Rand) planted {
	word := func(length int) string {
		const rare = "qzxjkvw"
		letters := make([]byte, length)
		for index := range letters {
			letters[index] = rare[random.IntN(len(rare))]
		}
		return string(letters)
	}
	return planted{pin: word(5), long: word(9) + "/" + word(3) + "@" + word(3)}
}

// form is something that a template makes of a value.
type form struct {
	name, pipeline string
	of             func(string) string
}

var (
	encodedForms = []form{
		{"plain", "toString", func(value string) string { return value }},
		{"base64", "b64enc", func(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }},
		{"url", "urlquery", url.QueryEscape},
		{"hex", `printf "%x"`, func(value string) string { return hex.EncodeToString([]byte(value)) }},
		{"upper", "upper", strings.ToUpper},
	}
	allForms = append(slices.Clip(encodedForms),
		form{"reversed", `splitList "" | reverse | join ""`, func(value string) string {
			letters := []byte(value)
			slices.Reverse(letters)
			return string(letters)
		}},
		form{"cut", "trunc 7", func(value string) string { return value[:min(len(value), 7)] }},
		form{"hashed", "sha256sum | trunc 12", func(value string) string {
			return fmt.Sprintf("%.6x", sha256.Sum256([]byte(value)))
		}},
	)
)

func (p planted) secret() string {
	return secret("db", fmt.Sprintf("stringData: {PIN: %s, LONG: %q}", p.pin, p.long))
}

// data has both values in each of the forms, and the short one as a key.
func (p planted) data(forms []form) string {
	return "key-" + p.pin + ": allowed, " + strings.Join(seq.Map(forms, func(each form) string {
		return fmt.Sprintf("pin-%[1]s: '%[2]s', long-%[1]s: 'db://%[3]s'", each.name, each.of(p.pin), each.of(p.long))
	}), ", ")
}

// plantedWorkload has the short value as the name of a list's item, and the long one in an argument.
func plantedWorkload(pin, long string) string {
	return deployment("web", "web:1", 2) +
		"          args: ['--login=" + long + "']\n          env: [{name: 'E_" + pin + "', value: set}]\n"
}

// leakScene is a cluster that was deployed with the former values, and a repository that now gets the current ones.
type leakScene struct {
	*world
	former, current planted
	// arguments are what each command needs to render the repository, and inputs are the same for the action.
	arguments, inputs []string
	// needsCluster is set where only the cluster has the values, so that nothing is rendered without it.
	needsCluster bool
}

// writePlantedChart fills a chart from $pin and $long. With isLater, some of its fields no longer take them.
func (s *leakScene) writePlantedChart(variables string, isLater bool) {
	entries := seq.Map(allForms, func(each form) string {
		entry := fmt.Sprintf("pin-%s: '{{ $pin | %s }}', ", each.name, each.pipeline)
		if isLater {
			return entry + "long-" + each.name + ": none"
		}
		return entry + fmt.Sprintf("long-%s: 'db://{{ $long | %s }}'", each.name, each.pipeline)
	})
	entries = append(entries, `file: "first: 1\nline: {{ $pin | upper | urlquery }}\nline: {{ b64enc $long }}\n"`)
	s.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	s.write("chart/templates/all.yaml",
		variables+"\n"+configMap("conf", "'key-{{ $pin }}': allowed, public: git, "+strings.Join(entries, ", ")),
		configMap("named-{{ $pin }}", ""), plantedWorkload("{{ $pin }}", "{{ urlquery $long }}"))
}

func plantByLookup(s *leakScene) {
	const variables = `{{- $data := (lookup "v1" "Secret" .Release.Namespace "db").data }}` +
		`{{ $pin := b64dec $data.PIN }}{{ $long := b64dec $data.LONG }}`
	s.apply("vault", s.former.secret())
	s.writePlantedChart(variables, false)
	s.helm("--server-side=false").exits(0)
	s.apply("vault", s.current.secret())
	s.writePlantedChart(variables, true)
	s.arguments, s.inputs = []string{"chart"}, []string{"paths=chart"}
	s.needsCluster = true
}

func plantByHelmFlags(s *leakScene) {
	const variables = "{{- $pin := .Values.db.token }}{{ $long := .Values.db.password }}"
	values := func(p planted) string { return "db.token=" + p.pin + ",db.password=" + p.long }
	s.apply("vault", secret("db", ""))
	s.writePlantedChart(variables, false)
	s.helm("--server-side=false --set " + values(s.former)).exits(0)
	s.writePlantedChart(variables, true)
	s.write("../outside.yaml", fmt.Sprintf("db: {password: %q}", s.current.long))
	s.arguments = []string{"chart", "--set=db.token=" + s.current.pin, "--values=../outside.yaml", "--allow-path=.."}
	s.inputs = []string{"paths=chart", "set=" + values(s.current)}
}

// deployFormer applies what an earlier commit made of the former values, with the given labels.
func (s *leakScene) deployFormer(manager, labels string) {
	for _, manifest := range []string{
		configMap("conf", "public: git, "+s.former.data(allForms)), configMap("named-"+s.former.pin, ""),
		plantedWorkload(s.former.pin, url.QueryEscape(s.former.long)),
	} {
		s.apply(manager, strings.Replace(manifest, "metadata:\n", "metadata:\n  labels: {"+labels+"}\n", 1))
	}
}

func (s *leakScene) writeVariables(folder, pin, long string) {
	data := fmt.Sprintf("public: git, 'key-${%[1]s}': allowed, pin-upper: '${%[1]s^^}', "+
		"long-cut: 'db://${%[2]s:0:7}', long-url: none, "+`file: "first: 1\nline: ${%[1]s^^}\nline: ${%[2]s}\n"`, pin, long)
	s.write(folder+"/all.yaml", configMap("conf", data), configMap("named-${"+pin+"}", ""),
		plantedWorkload("${"+pin+"}", "${"+long+"}"))
}

func plantByFlux(s *leakScene) {
	declaration := app("web", "prune: true\ninterval: 1h\npostBuild: {substituteFrom: [{kind: Secret, name: db}]}")
	s.apply("vault", s.current.secret())
	s.apply("kustomize-controller", declaration)
	s.deployFormer("kustomize-controller",
		"kustomize.toolkit.fluxcd.io/name: web, kustomize.toolkit.fluxcd.io/namespace: $NS")
	// A controller names what it makes after a field of the object that owns it.
	owner := s.get(deployment("web", "web:1", 2))
	const owned = "{apiVersion: v1, kind: ConfigMap, data: {copy: %[1]s}, metadata: {name: of-%[1]s, " +
		"ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: %[2]s}]}}"
	s.create("operator", fmt.Sprintf(owned, s.former.pin, owner.GetUID()))
	s.write("clusters/prod/apps.yaml", declaration)
	s.writeVariables("web", "PIN", "LONG")
	s.needsCluster = true
	s.inputs = []string{"paths="}
}

func plantBySubstitute(s *leakScene) {
	s.apply("vault", secret("db", ""))
	s.deployFormer("kubectl", "team: shop")
	s.delete(configMap("named-"+s.former.pin, "")) // kubectl leaves no mark by which to tell whose that is
	s.writeVariables("k8s", "DB_TOKEN", "DB_PASSWORD")
	pin, long := "DB_TOKEN="+s.current.pin, "DB_PASSWORD="+s.current.long
	s.arguments = []string{"k8s", "--field-manager=kubectl", "--substitute=" + pin, "--substitute=" + long}
	s.inputs = []string{"paths=k8s", "field-manager=kubectl", "substitute=" + pin + "\n" + long}
}

// plantBesideArgoCD has a person copy the values of the repository's Secret, since Argo CD has no secret input.
func plantBesideArgoCD(s *leakScene) {
	s.git(".", "init -qb main", "remote add origin git@git.example.com:$NS/deploy")
	web := deployment("web", "web:1", 2) + "          env: [{name: DB_PASSWORD, value: none}]\n"
	manifests := []string{s.current.secret(), configMap("conf", "public: git, pin-plain: none, long-url: none"), web}
	s.write("apps/web.yaml", application("web", ""))
	s.write("web/all.yaml", manifests...)
	s.clientSide("argocd-controller", manifests...)
	s.patch("kubectl-patch", configMap("conf", s.current.data(encodedForms)),
		strings.Replace(web, "none", strings.ToUpper(s.former.pin), 1))
	s.inputs = []string{"paths="}
}

func TestPlantedValuesReachNoOutput(t *testing.T) {
	t.Parallel()
	needHelm(t)
	noGolden(t, "it is about what its reports lack")
	const seed = 20_270_102
	c := newController(t, "kubectl", false, slices.Concat(fluxKinds, argoKinds)...)
	for index, each := range []struct {
		name  string
		plant func(*leakScene)
	}{
		{"lookup", plantByLookup}, {"Helm's flags", plantByHelmFlags}, {"substitute", plantBySubstitute},
		{"Flux", plantByFlux}, {"Argo CD", plantBesideArgoCD},
	} {
		t.Run(each.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, uint64(index)))
			s := &leakScene{world: checkoutOn(t, c.server), former: newPlanted(random), current: newPlanted(random)}
			each.plant(s)
			s.patch("kubectl-edit", configMap("conf", "public: edited"))
			s.runReports()
			s.runChanges()
			s.runSnapshots()
			s.runTools()
			s.runAction()
			s.runInit()
		})
	}
}

// wantClean holds an output to having the proof that it was made, and no form of any value.
func (s *leakScene) wantClean(what, output string, proofs ...string) {
	s.Helper()
	for _, proof := range proofs {
		if !strings.Contains(output, proof) {
			s.Errorf("%s lacks %q:\n%.1500s", what, proof, output)
		}
	}
	folded := strings.ToLower(output)
	for _, value := range []string{s.former.pin, s.former.long, s.current.pin, s.current.long} {
		for _, each := range allForms {
			if at := strings.Index(folded, strings.ToLower(strings.TrimRight(each.of(value), "="))); at >= 0 {
				s.Errorf("%s has the %s form of %s: %.200q", what, each.name, value, folded[max(at-120, 0):])
				return
			}
		}
	}
}

// runClean runs a command on the scene's repository.
func (s *leakScene) runClean(command string, proofs ...string) outcome {
	s.Helper()
	ran := s.run(slices.Concat(strings.Fields(command), s.arguments)...)
	s.wantClean(command, ran.stdout+ran.stderr, proofs...)
	return ran
}

func (s *leakScene) runReports() {
	for _, format := range []string{"json", "text", "markdown"} { // report reads the first
		for _, command := range []string{"check", "drift"} {
			ran := s.runClean(command+" --format="+format, "kubectl-edit", "public")
			if format == "json" {
				s.write("../"+command+".json", ran.stdout)
			}
		}
		for command, proof := range map[string]string{
			"report ../check.json": "kubectl-edit", "report ../drift.json": "kubectl-edit",
			"audit": s.namespace, "owners secret/db": "db", "owners": "kubectl-edit",
		} {
			ran := s.run(append(strings.Fields(command), "--format="+format)...)
			s.wantClean(command+" as "+format, ran.stdout+ran.stderr, proof)
			equal(s.T, command+" prints a report", ran.stdout != "", true)
		}
	}
	if ran := s.runClean("fix --dry-run"); ran.stdout+ran.stderr == "" {
		s.Error("fix says nothing")
	}
}

// runChanges compares the repository with a base in which all that takes a planted value has another name, so that the
// diff has each as added and as removed: a field, a line of a file, an item of a list and a whole object.
func (s *leakScene) runChanges() {
	base, folder := s.commit(), filepath.Join(s.dir, "../main")
	older := strings.NewReplacer("pin-", "was-pin-", "long-", "was-long-", "key-", "was-key-", "named-", "was-named-",
		"E_", "WAS_", "--login", "--was", "line: ", "was: ", s.current.pin, s.former.pin, s.current.long, s.former.long)
	files, err := filepath.Glob(folder + "/*/all.yaml")
	s.ok(err)
	for _, file := range append(files, folder+"/chart/templates/all.yaml") {
		if text, err := os.ReadFile(file); err == nil {
			s.ok(os.WriteFile(file, []byte(older.Replace(string(text))), 0o600))
		}
	}
	// A file from outside the repository leaves the base unknown, and so its value is given by a flag here.
	arguments := s.arguments
	defer func() { s.arguments = arguments }()
	s.arguments = seq.Map(arguments, func(argument string) string {
		return strings.Replace(argument, "--values=../outside.yaml", "--set=db.password="+s.current.long, 1)
	})
	for _, format := range []string{"json", "text", "markdown"} {
		s.runClean("check "+base+" --format="+format, "public")
		if s.needsCluster {
			s.runClean("check --cluster=embedded " + base + " --format=" + format)
		} else {
			s.runClean("check --cluster=embedded "+base+" --format="+format, "was-long-url")
		}
	}
	contains(s.T, s.runClean("check --format=json "+base).stdout, `"diff"`)
	if s.needsCluster {
		s.runClean("render")
	} else {
		s.runClean("render", "name: conf", "public: git", "(hidden)")
	}
}

// conflictsIn counts the conflicts of each object by their managers, since a field's name may be hidden.
func conflictsIn(result *api.Result) string {
	counts := map[string]int{}
	for _, object := range result.Objects {
		for _, conflict := range object.Conflicts {
			counts[object.Kind+" "+object.Name+" "+conflict.Manager]++
		}
	}
	return fmt.Sprint(counts)
}

func (s *leakScene) runSnapshots() {
	s.runClean("snapshot --output=../state.json", "Saved ").exits(0)
	s.wantClean("the snapshot", s.read("../state.json"), "ssa-preflight-snapshot", "kubectl-edit", "withheld-value-")
	ran := s.run("snapshot", "--for=audit", "--output=-").exits(0)
	s.wantClean("the snapshot for an audit", ran.stdout+ran.stderr, `"census"`)

	for _, command := range []string{"check", "drift"} {
		flags := " --format=json --state=../state.json"
		if s.arguments != nil { // a followed unit names its own
			flags += " -n $NS"
		}
		ran := s.runClean(command+flags, `"conf"`)
		lacks(s.T, ran.stdout, "withheld-value-")
		// With no Secret's values, Flux's variables cannot be filled.
		isUnknown := func(object api.ObjectResult) bool {
			return object.Name == "conf" && object.Status == api.StatusUnchecked
		}
		if command == "check" && !slices.ContainsFunc(ran.result().Objects, isUnknown) {
			live := outcome{T: s.T, stdout: s.read("../check.json")}
			equal(s.T, "the conflicts", conflictsIn(ran.result()), conflictsIn(live.result()))
			ran.says("inexactReason")
		}
	}
}

func (s *leakScene) runTools() {
	s.runClean("rbac", "kind: Role\n", "configmaps").exits(0)
	s.runClean("units --format=json", `"matrix"`)
}

func (s *leakScene) runAction() {
	h := s.newHub()
	var requests strings.Builder
	h.interfere = func(_ http.ResponseWriter, request *http.Request, _ http.Handler) bool {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		requests.WriteString(request.URL.String() + string(body))
		return false
	}
	ran := s.action(h, "pull_request", append([]string{"field-manager=", "status-context=gate"}, s.inputs...)...)
	s.wantClean("the action's log", ran.stdout+ran.stderr, "::error ")
	s.wantClean("the action's summary", ran.summary+fmt.Sprint(ran.outputs), "kubectl-edit")
	files := s.read(ran.outputs["report-json"]) + s.read(ran.outputs["report-markdown"])
	s.wantClean("the action's files", files, "kubectl-edit")
	s.wantClean("the action's requests", requests.String(), "/issues/7/comments", "kubectl-edit")
}

// runInit goes last, since the other commands would read the config file that it writes.
func (s *leakScene) runInit() {
	values := "db.token=" + s.current.pin + ",db.password=" + s.current.long
	s.write("deploy.sh", "helm upgrade --install web ./chart --set "+values)
	ran := s.run("init")
	workflow, _ := os.ReadFile(filepath.Join(s.dir, workflowPath)) // absent where the chart needs the values that are left out
	s.wantClean("init", ran.stdout+ran.stderr+s.read(".ssa-preflight.yaml")+string(workflow), "version: 1")
}
