package edits

import (
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Digest covers the files of a tree that a deployer could read. Jobs on one commit get the same,
// whatever reports and packages their steps have left in it.
func Digest(repository *render.Repository) string {
	s, digest := newSide(repository), sha256.New()
	for _, name := range seq.Where(s.Under("."), s.isSource) {
		content := s.content(name)
		_, _ = fmt.Fprintf(digest, "%q %d %s", name, len(content), content)
	}
	return fmt.Sprintf("%.16x", digest.Sum(nil))
}

func (s *side) isSource(name string) bool {
	switch {
	case !s.mayBeRead(name):
		return false
	case s.index.tracked[name], IsYAML(name):
		return true
	}
	return path.Ext(name) != ".tgz" && s.roleOf(name) != DeploysNothing
}
