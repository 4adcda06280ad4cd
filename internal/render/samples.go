package render

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	sampleFolders = []string{
		"testdata", "tests", "fixtures",
		"example", "examples", "sample", "samples",
		"doc", "docs", "vendor", "hack",
	}
	sampleName = regexp.MustCompile(`[._-](example|sample)\.\w+$`)
	// testFolders hold tests, unless they stand beside one of the environments and so are one themselves.
	testFolders  = []string{"test", "e2e"}
	environments = []string{"prod", "production", "staging", "stage", "dev"}
)

// IsSample reports whether a file lies in a hidden folder, or among samples and tests, at or below the given folder.
func (t *Tree) IsSample(name, below string) bool {
	for folder := path.Dir(name); folder != below && folder != "."; folder = path.Dir(folder) {
		if t.holdsSamples(folder) && !t.hasTwinBeside(name, folder) {
			return true
		}
	}
	return strings.HasPrefix(path.Base(name), ".") || sampleName.MatchString(name)
}

func (t *Tree) holdsSamples(folder string) bool {
	own := path.Base(folder)
	// Many repositories keep their Applications in a folder such as .argocd.
	isHidden := strings.HasPrefix(own, ".") && !strings.HasPrefix(own, ".argo")
	isEnvironment := func(other string) bool { return t.IsFolder(path.Join(path.Dir(folder), other)) }
	holdsTests := slices.Contains(testFolders, own) && !slices.ContainsFunc(environments, isEnvironment)
	return isHidden || holdsTests || slices.Contains(sampleFolders, strings.Trim(own, "_"))
}

// hasTwinBeside tells an application that is named like samples, such as apps/docs beside apps/web.
// A folder at the top of the repository is never such an application.
func (t *Tree) hasTwinBeside(name, folder string) bool {
	parent, inside := path.Dir(folder), strings.TrimPrefix(name, folder)
	if parent == "." || IsHidden(path.Base(folder)) {
		return false
	}
	return slices.ContainsFunc(t.Under(parent), func(other string) bool {
		sibling, isTwin := strings.CutSuffix(other, inside)
		return isTwin && path.Dir(sibling) == parent && !t.holdsSamples(sibling)
	})
}

// MayHoldRoot is false of a file that no deploy starts from: a sample, a test, or a file of a fetched submodule.
func (t *Tree) MayHoldRoot(name string) bool { return !t.IsSample(name, ".") && !t.HasFetched(name) }
