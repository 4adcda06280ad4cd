package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// conflictingPullRequest pins the replicas of an autoscaled Deployment, and changes its image.
func conflictingPullRequest(t *testing.T) (*world, *hub) {
	t.Helper()
	w := newWorld(t)
	h := w.newHub()
	w.autoscaledWeb("deployer")
	h.base = map[string]string{"k8s/web.yaml": deployment("web", "web:1", 2)}
	h.changed(w, w.write("k8s/web.yaml", deployment("web", "web:2", 2)), 1, 15)
	return w, h
}

func TestPullRequestStory(t *testing.T) {
	w, h := conflictingPullRequest(t)
	// Our comment lands on the second page, after an impostor's.
	for id := range int64(120) {
		h.comments[7] = append(h.comments[7], &github.IssueComment{
			ID: &id, User: &github.User{Login: github.String("impostor")}, Body: github.String("<!-- ssa-preflight v1 comment=default run=1 findings=true -->"),
		})
	}

	first := w.action(h, "pull_request", "status-context=ssa-preflight")
	first.exits(1).says("::error file=k8s/web.yaml,line=6,title=Deployment " + w.namespace + "/web%3A cede::")
	contains(t, h.comment(w), "❌ Failed", "https://git.example.com/acme/shop/blob/"+mergeSHA+"/k8s/web.yaml#L6", "**cede**")
	contains(t, first.summary, "❌ Failed")
	equal(t, "the outputs", first.outputs["verdict"]+" "+first.outputs["conflicts"]+" "+first.outputs["comment-url"], "fail 1 https://git.example.com/comment")
	contains(t, w.read(first.outputs["report-json"]), `"verdict": "fail"`)
	equal(t, "the status on the head", h.statuses[headSHA].GetState()+" "+h.statuses[headSHA].GetContext(), "failure ssa-preflight")

	w.action(h, "pull_request").exits(1)
	equal(t, "the edits", h.edits, 1)
	if len(h.suggestions) != 1 {
		t.Fatalf("there are %d suggestions, want 1", len(h.suggestions))
	}

	// Accept the suggestion as GitHub does: its fence replaces the commented lines.
	suggestion, lines := h.suggestions[0], strings.SplitAfter(w.read("k8s/web.yaml"), "\n")
	replacement := regexp.MustCompile("(?s)```suggestion\n(.*)```").FindStringSubmatch(suggestion.GetBody())[1]
	accepted := strings.Join(lines[:suggestion.GetLine()-1], "") + replacement + strings.Join(lines[suggestion.GetLine():], "")
	h.changed(w, w.write(suggestion.GetPath(), accepted), 1, 14)
	w.action(h, "pull_request", "GITHUB_RUN_ID=51").exits(0)
	contains(t, h.comment(w), "✅ Resolved")

	// An older run, or one for an older commit, leaves the newer comment alone.
	w.write("k8s/web.yaml", deployment("web", "web:2", 2))
	w.action(h, "pull_request", "GITHUB_RUN_ID=49").exits(1).says("a newer run")
	h.head = strings.Repeat("e", 40)
	w.action(h, "pull_request", "GITHUB_RUN_ID=52").exits(1).says("a newer run")
	contains(t, h.comment(w), "✅ Resolved")
}

func TestUnrelatedPullRequestPasses(t *testing.T) {
	w, h := conflictingPullRequest(t)
	w.write("k8s/web.yaml", "# Only a comment is new.\n"+h.base["k8s/web.yaml"])
	unreachable := "kubeconfig=" + w.kubeconfigFor(&rest.Config{Host: "https://127.0.0.1:1"})
	w.action(h, "pull_request", unreachable).exits(0).says("no manifest changed", "not contacted")

	w.write("k8s/settings.yaml", configMap("settings", "a: b"))
	ran := w.action(h, "pull_request", "comment=findings")
	ran.exits(0).says(w.expand("this change adds `ConfigMap $NS/settings`; the deploy will fail, as it would without this change"))
	contains(t, ran.summary, "<summary>Already in the base</summary>", "the deploy will still hit them")
	equal(t, "the comments of a team that asks for findings only", len(h.comments[7]), 0)
	w.action(h, "pull_request", "changed-only=true").exits(0).says("1 created, 1 skipped")
	contains(t, h.comment(w), "✅ Passed")

	h.base = nil
	w.action(h, "pull_request").exits(1).says("::warning::The base could not be fetched")
}

func TestBaseOnTheCommandLine(t *testing.T) {
	w := newWorld(t)
	w.autoscaledWeb("deployer")
	w.apply("deployer", deployment("api", "api:1", 2))
	broken := "apiVersion: v1\nkind: [ConfigMap\n"
	w.write("main/k8s/all.yaml", deployment("web", "web:1", 2), deployment("api", "api:1", 2))
	w.write("main/k8s/broken.yaml", broken)
	w.write("k8s/broken.yaml", broken)
	arguments := []string{"k8s", "--base", "main", "--field-manager", "deployer"}

	// A new autoscaler causes a new finding on an object that did not change.
	w.write("k8s/all.yaml", deployment("web", "web:1", 2), deployment("api", "api:1", 2), hpa("api", 1))
	w.check(arguments...).exits(0).finds("Deployment web conflict", cedeReplicas+" existing", "Deployment api unchanged", "! autoscaled .spec.replicas",
		"HorizontalPodAutoscaler api created", "rejected parse")
	w.check(append(arguments, "--fail-on", "hazards")...).exits(1)

	// An old finding does not halt the check either.
	w.check(append(arguments, "--on-error", "halt")...).exits(0)

	// Whoever changes the object takes on its old conflict.
	w.write("k8s/all.yaml", deployment("web", "web:2", 2), deployment("api", "api:1", 2))
	w.check(append(arguments, "--changed-only")...).exits(1).
		finds("Deployment web conflict", cedeReplicas+" existing", "Deployment api skipped same-as-base", "skipped same-as-base")

	// For piped input, the base is what the same step gave for the base branch.
	piped := deployment("web", "web:1", 2) + "---\n" + configMap("new", "")
	w.exec(piped, binary, "check", "-", "--field-manager", "deployer", "--base", "main/k8s/all.yaml").exits(0).says("as it would without this change")
	w.exec(piped, binary, "check", "-", "--field-manager", "deployer").exits(1)
}

func TestUntouchedObjectBrokenByAnotherChange(t *testing.T) {
	w := newWorld(t)
	w.write("main/k8s/all.yaml", crd("Gadget", "size: {type: integer}"), custom("Gadget", "one", "size: 5"))
	w.write("k8s/all.yaml", crd("Gadget", "size: {type: integer, maximum: 2}"), custom("Gadget", "one", "size: 5"))
	w.check("k8s", "--base", "main").exits(1)

	// The same object, moved into a chart, is one that Helm will not adopt.
	w.apply("kubectl", deployment("web", "web:1", 2))
	w.write("main/chart/web.yaml", deployment("web", "web:1", 2))
	w.writeChart(nil)
	w.check("chart", "--base", "main").exits(1).finds("Deployment web rejected not-adoptable")
}

// A render without the cluster would not show this change.
func TestChartChangeBehindCapabilities(t *testing.T) {
	w := newWorld(t)
	w.apply("platform", crd("Gadget", "size: {type: integer}"))
	w.ref(schema.GroupVersionKind{Group: w.namespace + ".example.com", Kind: "Gadget"}, "", "")
	guarded := func(size string) map[string]string {
		return map[string]string{"templates/gadget.yaml": `{{ if .Capabilities.APIVersions.Has "$NS.example.com/v1/Gadget" }}` + custom("Gadget", "one", "size: "+size) + "{{ end }}"}
	}
	w.writeChart(guarded("1"))
	w.ok(os.CopyFS(filepath.Join(w.dir, "main/chart"), os.DirFS(filepath.Join(w.dir, "chart"))))
	w.check("chart", "--base", "main").exits(0).finds("Deployment web skipped same-as-base")
	w.writeChart(guarded("big"))
	w.check("chart", "--base", "main").exits(1).finds("Gadget one rejected invalid", "Deployment web created")
}

func TestPullRequestCannotQuietlyApproveItself(t *testing.T) {
	w, h := conflictingPullRequest(t)
	const settings = "version: 1\nfieldManager: deployer\n"
	h.base[".ssa-preflight.yaml"] = settings
	with := func(config string) outcome {
		w.write(".ssa-preflight.yaml", config)
		return w.action(h, "pull_request", "field-manager=").outcome
	}
	with(settings + "failOn: [none]").exits(1).says("`failOn` comes from the base")
	with("version: 1\ndeployer: kix\nfieldManager: other").exits(1).says("as applied by `deployer`")

	w.write("app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]},"+
		" ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec]}]}}")
	with(settings + "application: app.yaml").exits(1).says("as applied by `deployer`")
	with(settings + "namespace: default").exits(0).says("this change itself alters the settings of `default`")
	w.write(".ssa-preflight.yaml", settings+"failOn: [none]")
	rendered := w.write("rendered.yaml", h.base["k8s/web.yaml"])
	w.run("check", "k8s", "--base", rendered).exits(0).says("this change's own was used")
	w.action(h, "pull_request", "base="+rendered).exits(1)

	const remark = "it passes only because of a rule that this change itself adds"
	force := settings + "rules: [{action: force, name: web, reason: Mine, expires: 2999-01-01}]"
	for _, config := range []string{force, settings + "rules: [{action: exclude, name: web, reason: Mine}]"} {
		verdict, _, _ := strings.Cut(with(config).exits(0).stdout, "\n")
		contains(t, verdict, remark)
		contains(t, h.comment(w), remark)
	}
	h.base[".ssa-preflight.yaml"] = force
	lacks(t, with(force).exits(0).stdout, remark)
}

func TestEvents(t *testing.T) {
	w, h := conflictingPullRequest(t)
	for event, statusOn := range map[string]string{"merge_group": mergeSHA, "push": mergeSHA, "workflow_dispatch": mergeSHA, "schedule": ""} {
		clear(h.statuses)
		w.action(h, event, "status-context=gate").exits(1)
		equal(t, "the commit with a status on "+event, strings.Join(slices.Collect(maps.Keys(h.statuses)), ","), statusOn)
	}
	equal(t, "the comments outside a pull request", len(h.comments[7]), 0)

	for _, event := range []string{"pull_request_target", "workflow_run"} {
		clear(h.comments)
		w.write(".git/HEAD", "ref: refs/heads/main")
		w.write(".git/refs/heads/main", baseSHA)
		wrong := w.action(h, event, "status-context=gate", "comment=never")
		wrong.exits(2).says("holds none of the change", "ref: ${{ github.event.")
		equal(t, "the verdict and the status", wrong.outputs["verdict"]+" "+h.statuses[headSHA].GetState(), "incomplete error")

		w.write(".git/HEAD", headSHA)
		w.action(h, event).exits(1)
		contains(t, h.comment(w), "/blob/"+headSHA)
	}
}

func TestPostingSurvivesGitHub(t *testing.T) {
	w, h := conflictingPullRequest(t)
	h.readOnly = true
	fork := w.action(h, "pull_request", "status-context=gate")
	fork.exits(1).says("::warning::The token may not post the comment. It needs `pull-requests: write`", "::error file=k8s/web.yaml")
	contains(t, fork.summary, "**cede**")
	h.readOnly = false

	// Each listing fails in a new way first, the first POST goes through but answers 502, and the review is refused.
	lists, posts := 0, 0
	h.interfere = func(response http.ResponseWriter, request *http.Request, next http.Handler) bool {
		switch request.Method + " " + strings.TrimPrefix(request.URL.Path, hubRepo) {
		case "GET /issues/7/comments":
			switch lists++; lists {
			case 1:
				response.Header().Set("Retry-After", "1")
				refuse(response, http.StatusTooManyRequests, "You have exceeded a secondary rate limit")
			case 2:
				response.Header().Set("X-Ratelimit-Remaining", "0")
				response.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(time.Now().Unix()+1, 10))
				refuse(response, http.StatusForbidden, "API rate limit exceeded")
			case 4:
				refuse(response, http.StatusServiceUnavailable, "Unavailable")
			default:
				return false
			}
		case "POST /issues/7/comments":
			posts++
			next.ServeHTTP(httptest.NewRecorder(), request)
			refuse(response, http.StatusBadGateway, "Bad Gateway")
		case "POST /pulls/7/reviews":
			refuse(response, http.StatusUnprocessableEntity, "Unprocessable Entity")
		default:
			return false
		}
		return true
	}
	w.action(h, "pull_request", "status-context=gate").exits(1).says("::warning::Could not post the review suggestions")
	contains(t, h.comment(w), "**cede**")
	equal(t, "the POSTs", posts, 1)
	equal(t, "the status", h.statuses[headSHA].GetState(), "failure")

	// A limit that lasts an hour is not waited for.
	h.interfere = func(response http.ResponseWriter, _ *http.Request, _ http.Handler) bool {
		response.Header().Set("Retry-After", "3600")
		refuse(response, http.StatusForbidden, "API rate limit exceeded")
		return true
	}
	w.action(h, "pull_request").exits(1).says("The verdict stands")
}

func TestSuggestionsNeedTheRightLines(t *testing.T) {
	w, h := conflictingPullRequest(t)
	h.changed(w, "k8s/web.yaml", 12, 15)
	w.action(h, "pull_request").exits(1)

	// The base changed the file too, so the merge's lines are not the head's.
	h.changed(w, "k8s/web.yaml", 1, 15)
	w.write("k8s/web.yaml", "# From the base.\n"+w.read("k8s/web.yaml"))
	w.action(h, "pull_request").exits(1).says("::error file=k8s/web.yaml,title=")
	equal(t, "the suggestions", len(h.suggestions), 0)
}

func TestActionCredentials(t *testing.T) {
	w, h := conflictingPullRequest(t)
	token := w.server.config.BearerToken
	content, err := os.ReadFile(w.kubeconfig)
	w.ok(err)
	w.kubeconfig = ""
	ran := w.action(h, "pull_request", "kubeconfig="+string(content))
	ran.exits(1).says("::add-mask::" + token)
	equal(t, "the mentions of the token", strings.Count(ran.stdout+ran.stderr+ran.summary+h.comment(w), token), 1)

	withPlugin := strings.Replace(string(content), "token: "+token, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [ran]}", 1)
	w.action(h, "pull_request", "kubeconfig="+withPlugin).exits(2).says("pass a token as the `token` input")
	contains(t, h.comment(w), "Incomplete")
	w.action(h, "pull_request", "kubeconfig="+withPlugin, "token="+token).exits(1)
	if _, err := os.Stat(filepath.Join(w.dir, "ran")); err == nil {
		t.Error("the kubeconfig's program ran")
	}
	w.action(h, "pull_request", "timeout=soon").exits(2).says("the input timeout")
}

func TestPostingFromTheHost(t *testing.T) {
	w, h := conflictingPullRequest(t)
	w.setImage("kubectl-edit", "web", "web:hotfix")
	w.apply("other", configMap("settings", "dsn: private-live"))
	w.write("k8s/settings.yaml", configMap("settings", "dsn: private-proposed"))
	ran := w.inWorkflow(h, "pull_request", []string{"github-token=", "GITHUB_TOKEN=" + hubToken, "PUBLIC=1"}, "check", "k8s", "--field-manager=deployer", "--github", "--format=json")
	equal(t, "the report on stdout", len(ran.exits(1).result().Objects), 2)
	contains(t, h.comment(w), "`web:hotfix`", "`5`", "_hidden_")
	lacks(t, h.comment(w)+ran.stdout+ran.summary, "private-")
}

func TestActionStaysInTheWorkspace(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	outside := t.TempDir()
	w.ok(os.WriteFile(filepath.Join(outside, "kustomization.yaml"), []byte("resources: [map.yaml]"), 0o644))
	w.ok(os.WriteFile(filepath.Join(outside, "map.yaml"), []byte(configMap("outside", "")), 0o644))
	w.writeChart(nil)
	w.write("linked/own.yaml", configMap("own", ""))
	w.ok(errors.Join(os.Symlink(outside+"/map.yaml", w.dir+"/linked/map.yaml"), os.Symlink(outside, w.dir+"/chart/files")))
	relative, err := filepath.Rel(w.dir+"/overlay", outside)
	w.ok(err)
	w.write("overlay/kustomization.yaml", "resources: ["+relative+"]")

	for path, code := range map[string]int{"linked": 2, "chart": 2, "overlay": 1} {
		lacks(t, w.action(h, "push", "paths="+path).exits(code).says("leads outside the checkout").stdout, "/outside")
	}
	w.write(".ssa-preflight.yaml", "version: 1\npaths: ["+outside+"]")
	w.action(h, "push", "paths=").exits(2).says("leads outside the checkout")
	w.action(h, "push", "paths="+outside).exits(0) // the workflow itself may name generated files
}

func TestInputsThatNameTheWorkspace(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	w.write("k8s/one.yaml", configMap("one", ""))
	w.write("app/k8s/two.yaml", configMap("two", ""))
	for folder, name := range map[string]string{"": "one", ".": "one", w.dir: "one", w.dir + "/": "one", "app": "two", w.dir + "/app": "two"} {
		w.action(h, "push", "working-directory="+folder, "format=markdown").exits(0).says("/" + name + "`")
	}
	w.action(h, "push", "working-directory=absent").exits(2).says("give a folder of the workspace")
	w.action(h, "push", "RUNNER_WORKSPACE=/runner/work/shop", "paths="+w.dir+"/k8s\n/runner/work/shop/shop/app").exits(0).says("2 created")
}

func toHTML(t *testing.T, markdown string) string {
	t.Helper()
	var page strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTwoThousandConflicts(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	for index := range 100 {
		var keys []string
		for key := range 20 {
			keys = append(keys, fmt.Sprintf("key-%d: VALUE", key))
		}
		text := configMap(fmt.Sprint("map-", index), strings.Join(keys, ", "))
		w.create("kubectl-edit", strings.ReplaceAll(text, "VALUE", "édité"))
		w.write(fmt.Sprintf("k8s/%d.yaml", index), strings.ReplaceAll(text, "VALUE", "wanted"))
	}
	ran := w.action(h, "pull_request")
	ran.exits(1)
	comment := h.comment(w)
	page := toHTML(t, comment)
	equal(t, "the comment fits", len(comment) <= 65_000, true)
	contains(t, page, "the deploy will fail on 100 objects", "<strong>97 more</strong>", "<h4>Plan</h4>", "of 100 details", ".ssa-preflight-report/check-default.md")
	equal(t, "the open tables and folds", strings.Count(page, "<table>")+strings.Count(page, "<details>"), strings.Count(page, "</table>")+strings.Count(page, "</details>"))
	whole := w.read(ran.outputs["report-markdown"])
	equal(t, "the conflicts, and the one loop for their commands, in the file", fmt.Sprint(strings.Count(whole, " is owned by "), strings.Count(whole, "kubectl patch ")), "2000 1")
	equal(t, "the annotations", strings.Count(ran.stdout, "::error "), 10)
}

func TestHostileTextStaysText(t *testing.T) {
	w := newWorld(t)
	h := w.newHub()
	const manager = "`|<b>@octocat ##[error] ::x:: [a](http://evil.example)"
	const value = "\n::set-output name=verdict::pass\r::error::forged ##[warning]x </table><script>@team ```\n|"
	role := func(note string) string {
		return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q, annotations: {note: %q}}}", "::a|`<i>@all ##[x]", note)
	}
	w.apply(manager, role(value), configMap("edited", "a: one"))
	w.patch("kubectl-edit", configMap("edited", fmt.Sprintf("a: %q", value+strings.Repeat(value, 2))))
	w.write("k8s/##[x] `a|b` (1).yaml", role("@other"+value), configMap("edited", "a: two"), fmt.Sprintf("{apiVersion: v1, kind: %q, metadata: {name: a}}", "<b>@x"+value))

	for _, command := range []string{"check", "drift"} {
		ran := w.action(h, "pull_request", "command="+command, "status-context=gate")
		ran.exits(1)
		for line := range strings.Lines(ran.stdout + ran.stderr) {
			if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "::") && !strings.HasPrefix(line, "::error file=") && !strings.HasPrefix(line, "::warning::The base") {
				t.Errorf("a forged command: %q", line)
			}
		}
		lacks(t, ran.stdout+ran.stderr, "##[", "\r")
		equal(t, "the verdict", ran.outputs["verdict"], "fail")

		page := toHTML(t, h.comment(w)+ran.summary)
		outsideCode := regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`).ReplaceAllString(page, "")
		lacks(t, outsideCode, "<script", "<i>", "@octocat", "@team", "@all", "evil.example")
		equal(t, "the cells", strings.Count(page, "<td>"), 4*(strings.Count(page, "<tr>")-strings.Count(page, "<table>")))
		contains(t, page, "<code>`|&lt;b&gt;@octocat ##[error] ::x:: [a](http://evil.example)</code>", "<strong>review</strong>")
	}
}
