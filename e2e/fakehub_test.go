package e2e

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	hubToken = "ghs_TestTokenNeverToBePrinted"
	hubBot   = "github-actions[bot]"
	// The address has a path, as GitHub Enterprise's does.
	hubRepo = "/api/v3/repos/acme/shop"
)

var baseSHA, headSHA, mergeSHA = strings.Repeat("b", 40), strings.Repeat("c", 40), strings.Repeat("d", 40)

// hub stands in for GitHub's REST API, with its limits. Pull request 7 is the only one.
type hub struct {
	// submodules has the commit of each of the base's.
	submodules map[string]string
	*httptest.Server
	sync.Mutex
	head     string
	readOnly bool
	// base is the files of the base commit, or nil if they cannot be downloaded.
	base map[string]string
	// unexported are the base's files that its archive lacks, and committed the change's files beside the base's. unlisted refuses to list a tree.
	unexported, committed []string
	unlisted              bool
	// hunks are the first and last line of each changed file's one hunk.
	hunks map[string][2]int
	files []*github.CommitFile
	// interfere may answer a request itself, or call next and spoil the answer.
	interfere func(response http.ResponseWriter, request *http.Request, next http.Handler) (handled bool)

	comments    map[int][]*github.IssueComment
	suggestions []*github.PullRequestComment
	statuses    map[string]*github.RepoStatus
	issues      []*github.Issue
	edits       int
}

func refuse(response http.ResponseWriter, code int, message string) {
	response.WriteHeader(code)
	_ = json.NewEncoder(response).Encode(map[string]string{"message": message})
}

// paged answers with one page, and a link to the next.
func paged[Item any](response http.ResponseWriter, request *http.Request, items []Item) {
	query := request.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, _ := strconv.Atoi(query.Get("page"))
	size, page = min(cmp.Or(size, 30), 100), max(page, 1)
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		response.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, request.Host, request.URL.Path, query.Encode()))
	}
	_ = json.NewEncoder(response).Encode(append([]Item{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...))
}

// accept decodes a request, and answers with what change returns, or with 422 for the problem that it names.
func accept[Body any](change func(request *http.Request, body *Body) (answer any, problem string)) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		var body Body
		_ = json.NewDecoder(request.Body).Decode(&body) // a GET has none
		if answer, problem := change(request, &body); problem != "" {
			refuse(response, http.StatusUnprocessableEntity, problem)
		} else {
			_ = json.NewEncoder(response).Encode(answer)
		}
	}
}

const tooLong = "Body is too long (maximum is 65536 characters)"

func overlong(body string) bool { return utf8.RuneCountInString(body) > 65536 }

func number(request *http.Request) int {
	value, _ := strconv.Atoi(request.PathValue("n"))
	return value
}

func (w *world) newHub() *hub {
	h := &hub{head: headSHA, hunks: map[string][2]int{}, comments: map[int][]*github.IssueComment{}, statuses: map[string]*github.RepoStatus{}}
	routes := http.NewServeMux()
	h.routeRepository(routes)
	h.routeFiles(routes)
	h.routeConversations(routes)
	h.Server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		h.Lock()
		defer h.Unlock()
		switch {
		case request.Header.Get("Authorization") != "Bearer "+hubToken:
			refuse(response, http.StatusUnauthorized, "Bad credentials")
		case request.URL.Path == "/api/graphql":
			_, _ = fmt.Fprint(response, `{"data": {"viewer": {"login": "github-actions[bot]"}}}`)
		case request.URL.Path == "/api/v3/user", h.readOnly && request.Method != http.MethodGet:
			refuse(response, http.StatusForbidden, "Resource not accessible by integration")
		case h.interfere == nil || !h.interfere(response, request, routes):
			routes.ServeHTTP(response, request)
		}
	}))
	w.Cleanup(h.Close)
	return h
}

func (h *hub) routeRepository(routes *http.ServeMux) {
	pull := func() *github.PullRequest {
		return &github.PullRequest{Number: github.Int(7), Head: &github.PullRequestBranch{SHA: &h.head}, Base: &github.PullRequestBranch{Ref: github.String("main")}}
	}
	routes.Handle("GET "+hubRepo+"/pulls/7", accept(func(*http.Request, *struct{}) (any, string) { return pull(), "" }))
	routes.HandleFunc("GET "+hubRepo+"/pulls", func(response http.ResponseWriter, request *http.Request) {
		paged(response, request, []*github.PullRequest{pull()})
	})
	routes.HandleFunc("GET "+hubRepo+"/pulls/7/files", func(response http.ResponseWriter, request *http.Request) { paged(response, request, h.files) })
	routes.Handle("GET "+hubRepo+"/git/commits/"+mergeSHA, accept(func(*http.Request, *struct{}) (any, string) {
		return github.Commit{Parents: []*github.Commit{{SHA: &baseSHA}, {SHA: &h.head}}}, ""
	}))
	routes.Handle("GET "+hubRepo+"/compare/", accept(func(*http.Request, *struct{}) (any, string) {
		return github.CommitsComparison{MergeBaseCommit: &github.RepositoryCommit{SHA: &baseSHA}}, ""
	}))
	routes.Handle("GET "+hubRepo+"/tarball/"+baseSHA, http.RedirectHandler("/codeload", http.StatusFound))
	routes.HandleFunc("GET /codeload", func(response http.ResponseWriter, _ *http.Request) {
		if h.base == nil {
			refuse(response, http.StatusNotFound, "Not Found")
			return
		}
		zipped := gzip.NewWriter(response)
		archive := tar.NewWriter(zipped)
		for name, text := range h.base {
			if slices.Contains(h.unexported, name) {
				continue
			}
			_ = archive.WriteHeader(&tar.Header{Name: "acme-shop-bbbbbbb/" + name, Size: int64(len(text)), Mode: 0o644})
			_, _ = archive.Write([]byte(text))
		}
		_, _ = archive.Close(), zipped.Close()
	})
	routes.Handle("POST "+hubRepo+"/statuses/{sha}", accept(func(request *http.Request, status *github.RepoStatus) (any, string) {
		if text := status.GetDescription(); utf8.RuneCountInString(text) > 140 || strings.ContainsFunc(text, func(r rune) bool { return r > 0xFFFF }) {
			return nil, "description is too long, or has 4-byte characters"
		}
		h.statuses[request.PathValue("sha")] = status
		return status, ""
	}))
}

func blobID(text string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text)))
}

func (h *hub) routeFiles(routes *http.ServeMux) {
	filesOf := func(commit string) map[string]string {
		files := maps.Clone(h.base)
		for _, name := range h.committed {
			if commit != baseSHA {
				files[name] = "the change's"
			}
		}
		return files
	}
	routes.Handle("GET "+hubRepo+"/git/trees/{sha}", accept(func(request *http.Request, _ *struct{}) (any, string) {
		tree := github.Tree{Truncated: &h.unlisted}
		for name, text := range filesOf(request.PathValue("sha")) {
			tree.Entries = append(tree.Entries, &github.TreeEntry{Path: &name, Type: github.String("blob"), Mode: github.String("100644"), SHA: github.String(blobID(text))})
		}
		for name, commit := range h.submodules {
			tree.Entries = append(tree.Entries, &github.TreeEntry{Path: &name, Type: github.String("commit"), Mode: github.String("160000"), SHA: &commit})
		}
		return tree, ""
	}))
	routes.HandleFunc("GET "+hubRepo+"/git/blobs/{sha}", func(response http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(response, seq.First(slices.Collect(maps.Values(h.base)), func(text string) bool { return blobID(text) == request.PathValue("sha") }))
	})
	routes.HandleFunc("GET "+hubRepo+"/contents/{path...}", func(response http.ResponseWriter, request *http.Request) {
		if text, exists := filesOf(request.URL.Query().Get("ref"))[request.PathValue("path")]; exists {
			_ = json.NewEncoder(response).Encode(map[string]any{"type": "file", "encoding": "base64", "content": []byte(text)})
		} else {
			refuse(response, http.StatusNotFound, "Not Found")
		}
	})
}

func (h *hub) routeConversations(routes *http.ServeMux) {
	bot := &github.User{Login: github.String(hubBot)}
	routes.HandleFunc("GET "+hubRepo+"/issues/{n}/comments", func(response http.ResponseWriter, request *http.Request) {
		paged(response, request, h.comments[number(request)])
	})
	routes.Handle("POST "+hubRepo+"/issues/{n}/comments", accept(func(request *http.Request, comment *github.IssueComment) (any, string) {
		if overlong(comment.GetBody()) {
			return nil, tooLong
		}
		comment.ID, comment.User, comment.HTMLURL = github.Int64(int64(len(h.comments[number(request)]))), bot, github.String("https://git.example.com/comment")
		h.comments[number(request)] = append(h.comments[number(request)], comment)
		return comment, ""
	}))
	routes.Handle("PATCH "+hubRepo+"/issues/comments/{n}", accept(func(request *http.Request, edit *github.IssueComment) (any, string) {
		if overlong(edit.GetBody()) {
			return nil, tooLong
		}
		h.edits++
		h.comments[7][number(request)].Body = edit.Body
		return h.comments[7][number(request)], ""
	}))

	routes.HandleFunc("GET "+hubRepo+"/pulls/7/comments", func(response http.ResponseWriter, request *http.Request) { paged(response, request, h.suggestions) })
	routes.Handle("POST "+hubRepo+"/pulls/7/reviews", accept(func(_ *http.Request, review *github.PullRequestReviewRequest) (any, string) {
		if review.GetCommitID() != h.head || review.GetEvent() != "COMMENT" || slices.ContainsFunc(review.Comments, func(c *github.DraftReviewComment) bool {
			hunk := h.hunks[c.GetPath()]
			return cmp.Or(c.GetStartLine(), c.GetLine()) < hunk[0] || c.GetLine() > hunk[1] || c.GetStartLine() == c.GetLine()
		}) {
			return nil, "Pull request review thread line must be part of the diff"
		}
		for _, draft := range review.Comments {
			h.suggestions = append(h.suggestions, &github.PullRequestComment{User: bot, Body: draft.Body, Path: draft.Path, Line: draft.Line, StartLine: draft.StartLine})
		}
		return github.PullRequestReview{}, ""
	}))

	routes.HandleFunc("GET "+hubRepo+"/issues", func(response http.ResponseWriter, request *http.Request) {
		state := cmp.Or(request.URL.Query().Get("state"), "open")
		paged(response, request, slices.DeleteFunc(slices.Clone(h.issues), func(issue *github.Issue) bool { return state != "all" && issue.GetState() != state }))
	})
	routes.Handle("POST "+hubRepo+"/issues", accept(func(_ *http.Request, issue *github.Issue) (any, string) {
		if overlong(issue.GetBody()) || utf8.RuneCountInString(issue.GetTitle()) > 256 {
			return nil, tooLong
		}
		issue.Number, issue.User, issue.State = github.Int(100+len(h.issues)), bot, github.String("open")
		h.issues = append(h.issues, issue)
		return issue, ""
	}))
	routes.Handle("PATCH "+hubRepo+"/issues/{n}", accept(func(request *http.Request, edit *github.IssueRequest) (any, string) {
		issue := h.issues[number(request)-100]
		if !overlong(edit.GetBody()) { // GitHub answers 200 to an overlong edit, and changes nothing
			issue.Body, issue.State = edit.Body, edit.State
		}
		return issue, ""
	}))
}

// changed puts a file of the workspace into the pull request's diff.
func (h *hub) changed(w *world, name string, first, last int) {
	text := w.read(name)
	h.hunks[name] = [2]int{first, last}
	h.files = append(slices.DeleteFunc(h.files, func(file *github.CommitFile) bool { return file.GetFilename() == name }), &github.CommitFile{
		Filename: &name, SHA: github.String(blobID(text)),
		Patch: github.String(fmt.Sprintf("@@ -%d,1 +%d,%d @@\n", first, first, last-first+1)),
	})
}

// comment is the only comment of ours on the pull request.
func (h *hub) comment(w *world) string {
	w.Helper()
	ours := slices.DeleteFunc(slices.Clone(h.comments[7]), func(c *github.IssueComment) bool { return c.GetUser().GetLogin() != hubBot })
	if len(ours) != 1 {
		w.Fatalf("we have %d comments, want 1", len(ours))
	}
	return ours[0].GetBody()
}

// step is one run of the action.
type step struct {
	outcome
	summary, state string
	outputs        map[string]string
}

// runnerEnv is what the runner gives a step. Settings are NAME=value for a variable, or name=value for an input.
func (w *world) runnerEnv(h *hub, event, files string, settings []string) []string {
	pull := fmt.Sprintf(`"pull_request": {"number": 7, "head": {"sha": %q}, "base": {"ref": "main", "sha": "lagging"}},`, headSHA)
	detail := map[string]string{
		"pull_request": pull, "pull_request_target": pull,
		"merge_group":  fmt.Sprintf(`"merge_group": {"head_sha": %q, "base_ref": "refs/heads/main"},`, mergeSHA),
		"workflow_run": fmt.Sprintf(`"workflow_run": {"head_sha": %q, "pull_requests": []},`, headSHA),
	}[event]
	w.ok(os.WriteFile(filepath.Join(files, "event.json"), fmt.Appendf(nil, `{%s "repository": {"private": %t, "default_branch": "main"}}`, detail, !slices.Contains(settings, "PUBLIC=1")), 0o644))
	env := []string{
		"GITHUB_ACTIONS=true", "GITHUB_REPOSITORY=acme/shop", "GITHUB_EVENT_NAME=" + event, "GITHUB_SHA=" + mergeSHA, "GITHUB_RUN_ID=50", "GITHUB_WORKSPACE=" + w.dir,
		"GITHUB_SERVER_URL=https://git.example.com", "GITHUB_API_URL=" + h.URL + "/api/v3", "GITHUB_GRAPHQL_URL=" + h.URL + "/api/graphql",
		"GITHUB_EVENT_PATH=" + files + "/event.json", "GITHUB_OUTPUT=" + files + "/output", "GITHUB_STEP_SUMMARY=" + files + "/summary", "GITHUB_STATE=" + files + "/state",
		"INPUT_GITHUB-TOKEN=" + hubToken, "INPUT_PATHS=k8s", "INPUT_FIELD-MANAGER=deployer",
	}
	for _, setting := range settings {
		if name, value, _ := strings.Cut(w.expand(setting), "="); strings.ToLower(name) == name {
			setting = "INPUT_" + strings.ToUpper(name) + "=" + value
		}
		env = append(env, setting)
	}
	return env
}

func (w *world) action(h *hub, event string, settings ...string) step {
	w.Helper()
	return w.inWorkflow(h, event, settings, "action")
}

func (w *world) inWorkflow(h *hub, event string, settings []string, arguments ...string) step {
	w.Helper()
	files, before := w.TempDir(), w.env
	w.env = slices.Concat(before, w.runnerEnv(h, event, files, settings))
	defer func() { w.env = before }()
	ran := step{outcome: w.run(arguments...), outputs: map[string]string{}}
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(files, name)) // absent if nothing was written
		return string(content)
	}
	ran.summary, ran.state = read("summary"), read("state")
	for line := range strings.Lines(read("output")) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		ran.outputs[name] = value
	}
	w.recordFile(slices.Concat(arguments, []string{"on", event}, settings), ran.code, ran.outputs["report-json"])
	lacks(w.T, ran.stdout+ran.stderr+ran.summary, hubToken)
	return ran
}
