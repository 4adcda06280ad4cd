package fetch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
)

func TestVersionsArePickedAsFluxDoes(t *testing.T) {
	versions := []string{"1.2.0", "v1.10.0", "1.11.0-rc.1", "2.0.0", "2.0.0+build", "2.1", "nightly"}
	for wanted, want := range map[string]string{
		"": "2.0.0", "*": "2.0.0", "1.x": "v1.10.0", "~1.2": "1.2.0", ">=1.0.0 <2.0.0": "v1.10.0", ">=1.0.0-0 <2.0.0-0": "1.11.0-rc.1",
		"1.10.0": "v1.10.0", "2.0.0+build": "2.0.0+build", "nightly": "nightly",
		"3.x": `none of its 7 versions matches "3.x"`, "latest": `"latest" is neither a version nor a range of them`,
	} {
		index, err := pick(versions, wanted)
		got := versions[index]
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", wanted, got, want)
		}
	}
}

func TestIndexesInAnyLayout(t *testing.T) {
	const helm = "apiVersion: v1\nentries:\n  web-old:\n  - version: 9.0.0\n    urls: [old.tgz]\n  web:\n  - version: 1.0.0\n    description: |\n      one\n\n      two\n    urls:\n    - a.tgz\n" +
		"  - version: 1.1.0\n    urls:\n    - b.tgz\n  - version: 1.2.0\n  zoo:\n  - version: 8.0.0\n    urls: [zoo.tgz]\n"
	for text, want := range map[string]string{
		helm: "[b.tgz]", strings.ReplaceAll(helm, "\n", "\r\n"): "[b.tgz]", "\ufeff" + helm: "[b.tgz]",
		"entries:\n  web:\n    - version: 1.0.0\n      urls: [b.tgz]":                                            "[b.tgz]",
		`{"entries": {"web": [{"version": "1.0.0", "urls": ["b.tgz"]}]}}`:                                        "[b.tgz]",
		"entries:\n  a:\n  - urls: &shared [b.tgz]\n  web:\n  - version: 1.0.0\n    urls: *shared\n":             "[b.tgz]",
		"entries: {web: [{version: 1.0.0, urls: [a.tgz], created: a}, {version: 1.0.0, urls: [b], created: b}]}": "[b]",
		"entries: {}": `has no chart "web"`, "<html>Sign in</html>": "no index of charts",
	} {
		if entry, err := FindInIndex(text, "web", "*"); !strings.Contains(fmt.Sprint(entry.URLs, err), want) {
			t.Errorf("%q gives %v, %v", text, entry, err)
		}
	}
}

func TestGitReferencesGoByPrecedence(t *testing.T) {
	hash := func(digit string) plumbing.Hash { return plumbing.NewHash(strings.Repeat(digit, 40)) }
	references := map[string]plumbing.Hash{"refs/heads/master": hash("1"), "refs/heads/next": hash("2"), "refs/tags/v1.9.0": hash("3"), "refs/tags/v1.10.0": hash("4"), "refs/pull/1/head": hash("5")}
	for reference, want := range map[GitReference]string{
		{}: "1", {Branch: "next"}: "2", {Branch: "next", Tag: "v1.9.0"}: "3", {Tag: "v1.9.0", Semver: "1.x"}: "4", {Semver: "1.x", Name: "refs/pull/1/head"}: "5",
		{Name: "refs/pull/1/head", Commit: hash("6").String()}: "6", {Branch: "gone"}: "0",
	} {
		if got, err := reference.choose(references); got != hash(want) || (err != nil) != got.IsZero() {
			t.Errorf("%+v gives %s, %v", reference, got, err)
		}
	}
}

func TestShownAddressesHaveNoCredential(t *testing.T) {
	if got := redact.Address("https://ci:hunter2@charts.example/a/?token=hunter2#hunter2"); got != "https://charts.example/a" {
		t.Error(got)
	}
}
