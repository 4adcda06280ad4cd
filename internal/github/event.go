// Package github reads a workflow's event, and posts comments, suggestions, statuses and issues.
package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Event is the workflow run that we are part of.
type Event struct {
	Name        string
	Owner, Repo string
	// SHA is the commit that the runner checks out by default.
	SHA string
	// HeadSHA is the commit that a status belongs on. It is empty where none does.
	HeadSHA string
	// PullRequest is 0 outside one.
	PullRequest int
	// BaseRef is the branch that the change would be merged into.
	BaseRef string
	// IsChange is set when the run judges a pull request, even one that cannot be found.
	IsChange bool
	// OffDefaultBranch is set when the run is known to be for another branch.
	OffDefaultBranch bool
	// NoSecrets says why the run gets none of the repository's Actions secrets, or is empty.
	NoSecrets string
	Private   bool
	RunID     int64

	ServerURL, APIURL, GraphQLURL string
}

type payload struct {
	Repository struct {
		Private       bool
		DefaultBranch string `json:"default_branch"`
	}
	PullRequest struct {
		Number     int
		Head, Base struct {
			SHA, Ref string
			Repo     struct{ ID int64 }
		}
	} `json:"pull_request"`
	MergeGroup struct {
		HeadSHA string `json:"head_sha"`
		BaseRef string `json:"base_ref"`
	} `json:"merge_group"`
	WorkflowRun struct {
		Event   string
		HeadSHA string `json:"head_sha"`
	} `json:"workflow_run"`
}

// ReadEvent reads the runner's environment.
func ReadEvent(getenv func(string) string) (*Event, error) {
	event := &Event{
		Name: getenv("GITHUB_EVENT_NAME"), SHA: getenv("GITHUB_SHA"),
		ServerURL: strings.TrimSuffix(cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com"), "/"),
		APIURL:    strings.TrimSuffix(cmp.Or(getenv("GITHUB_API_URL"), "https://api.github.com"), "/"),
	}
	event.GraphQLURL = cmp.Or(getenv("GITHUB_GRAPHQL_URL"), strings.TrimSuffix(event.APIURL, "/v3")+"/graphql")
	event.RunID, _ = strconv.ParseInt(getenv("GITHUB_RUN_ID"), 10, 64)
	event.Owner, event.Repo, _ = strings.Cut(getenv("GITHUB_REPOSITORY"), "/")
	if event.Repo == "" && event.Name != "push" { // on a push, only a status would need it
		return nil, errors.New("GITHUB_REPOSITORY is not set, so this is no GitHub workflow; " +
			"run `ssa-preflight check` without --github")
	}

	var content payload
	if path := getenv("GITHUB_EVENT_PATH"); path != "" {
		text, err := os.ReadFile(path)
		if err := cmp.Or(err, json.Unmarshal(text, &content)); err != nil {
			return nil, fmt.Errorf("cannot read the workflow's event; check GITHUB_EVENT_PATH: %w", err)
		}
	}
	event.Private = content.Repository.Private
	switch {
	case content.PullRequest.Number > 0:
		event.PullRequest = content.PullRequest.Number
		event.HeadSHA = content.PullRequest.Head.SHA
		event.BaseRef = content.PullRequest.Base.Ref
	case event.Name == "merge_group":
		event.HeadSHA = content.MergeGroup.HeadSHA
		event.BaseRef = strings.TrimPrefix(content.MergeGroup.BaseRef, "refs/heads/")
	case event.Name == "workflow_run":
		event.HeadSHA = content.WorkflowRun.HeadSHA
	case event.Name != "schedule":
		event.HeadSHA = event.SHA
	}
	event.IsChange = event.BaseRef != "" || strings.HasPrefix(content.WorkflowRun.Event, "pull_request")
	switch pull := content.PullRequest; {
	case getenv("GITHUB_ACTOR") == "dependabot[bot]":
		event.NoSecrets = "Dependabot's runs get no Actions secrets. " +
			"Save the same secret for Dependabot, with `gh secret set NAME --app dependabot`"
	case event.Name == "pull_request" && pull.Head.Repo.ID != pull.Base.Repo.ID:
		event.NoSecrets = "a pull request from a fork gets no secrets. " +
			"Check it with `cluster: embedded`, or against a snapshot"
	}
	branch, main := getenv("GITHUB_REF_NAME"), content.Repository.DefaultBranch
	event.OffDefaultBranch = branch != "" && main != "" && branch != main
	return event, nil
}

// RunURL is the page of this run.
func (e *Event) RunURL() string {
	return fmt.Sprintf("%s/%s/%s/actions/runs/%d", e.ServerURL, e.Owner, e.Repo, e.RunID)
}

// FileURL is what a path is appended to for a link into a commit.
func (e *Event) FileURL(sha string) string {
	return fmt.Sprintf("%s/%s/%s/blob/%s/", e.ServerURL, e.Owner, e.Repo, sha)
}
