package fetch

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// GitReference chooses a commit by the first of Commit, Name, Revision, Semver, Tag and Branch that is set.
// With none, it is the branch master.
type GitReference struct {
	Commit string
	// Name is HEAD, a whole reference, a branch or a tag.
	Name string
	// Revision is Argo CD's: a Name, a range of the tags that start with TagPrefix, or a whole or short commit.
	Revision, TagPrefix string
	Semver, Tag, Branch string
}

var (
	wholeCommit     = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	shortenedCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
)

// commit is the hash that the reference spells out in full, or empty.
func (r GitReference) commit() string {
	return cmp.Or(r.Commit, wholeCommit.FindString(r.Name), wholeCommit.FindString(r.Revision))
}

// choose finds the commit, or the tag object, among a repository's references.
func (r GitReference) choose(references map[string]plumbing.Hash) (plumbing.Hash, error) {
	name := plumbing.NewBranchReferenceName(cmp.Or(r.Branch, "master")).String()
	switch {
	case r.commit() != "":
		return plumbing.NewHash(r.commit()), nil
	case r.Name != "":
		exists := func(full string) bool { return !references[full].IsZero() }
		name = cmp.Or(seq.First([]string{"refs/heads/" + r.Name, "refs/tags/" + r.Name}, exists), r.Name)
	case r.Revision != "":
		return GitReference{Name: r.nameAmong(tagsOf(references))}.choose(references)
	case r.Semver != "":
		tags := tagsOf(references)
		index, err := highest(tags, r.Semver)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		name = plumbing.NewTagReferenceName(tags[index]).String()
	case r.Tag != "":
		name = plumbing.NewTagReferenceName(r.Tag).String()
	}
	if references[name].IsZero() {
		return plumbing.ZeroHash, fmt.Errorf("it has no %s", name)
	}
	return references[name], nil
}

func tagsOf(references map[string]plumbing.Hash) (tags []string) {
	for each := range references {
		if tag, isTag := strings.CutPrefix(each, "refs/tags/"); isTag {
			tags = append(tags, tag)
		}
	}
	return seq.Set(tags)
}

// nameAmong resolves a Revision that is a range. An exact version is a name, so 1.2.3 does not find the tag v1.2.3.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/versions/tags.go
func (r GitReference) nameAmong(tags []string) string {
	if _, err := semver.NewVersion(r.Revision); err == nil {
		return r.TagPrefix + r.Revision
	}
	constraint, err := semver.NewConstraint(r.Revision)
	if err != nil {
		return r.Revision
	}
	var best *semver.Version
	for _, tag := range tags {
		text, hasPrefix := strings.CutPrefix(tag, r.TagPrefix)
		version, err := semver.NewVersion(text)
		if hasPrefix && err == nil && constraint.Check(version) && (best == nil || version.GreaterThan(best)) {
			best = version
		}
	}
	if best == nil {
		return r.Revision
	}
	return r.TagPrefix + best.Original()
}

// fixedNames are what the reference may be in a checkout's history. A branch or a range may have moved on since.
func (r GitReference) fixedNames() []string {
	tag := func(name string) string { return "refs/tags/" + strings.TrimPrefix(name, "refs/tags/") }
	switch {
	case r.commit() != "":
		return []string{r.commit()}
	case strings.HasPrefix(r.Name, "refs/tags/"):
		return []string{r.Name}
	case r.Revision != "" && shortenedCommit.MatchString(r.Revision):
		return []string{tag(r.nameAmong(nil)), r.Revision}
	case r.Revision != "":
		return []string{tag(r.nameAmong(nil))}
	case r.Tag != "" && r.Name+r.Semver == "":
		return []string{tag(r.Tag)}
	}
	return nil
}
