package edits

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/go-git/go-git/v5/plumbing"
)

// Line is one that a change adds or alters. Where it only deletes lines, that is the one before, with no Text.
type Line struct {
	// File is as a report spells it.
	File   string
	Number int
	Text   string
}

// LinesOf gives none for a deleted file.
func (c *Change) LinesOf(edit Edit) (lines []Line) {
	if edit.IsDeleted {
		return nil
	}
	var before []string
	if !edit.IsAdded {
		before = slices.Collect(strings.Lines(c.base.content(edit.Name)))
	}
	after := slices.Collect(strings.Lines(c.head.content(edit.Name)))
	for _, run := range lcs.DiffLines(before, after) {
		if run.ReplStart == run.ReplEnd {
			lines = append(lines, Line{File: edit.Shown, Number: max(run.ReplStart, 1)})
		}
		for index := run.ReplStart; index < run.ReplEnd; index++ {
			lines = append(lines, Line{edit.Shown, index + 1, after[index]})
		}
	}
	return lines
}

// IsCommitted reports whether Git has each edited file just as it is, so that no earlier step has written to one.
func (c *Change) IsCommitted() bool {
	isAltered := func(edit Edit) bool {
		stored := plumbing.ComputeHash(plumbing.BlobObject, []byte(c.head.content(edit.Name)))
		return !edit.IsDeleted && c.head.index.hashes[edit.Name] != stored
	}
	return c.HasIndex() && !slices.ContainsFunc(c.Edits, isAltered)
}
