package model

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// FileUse says what became of the files in a list of paths.
type FileUse struct {
	// Direct are the files that were read as manifests, and Rendered those that a kustomization or a chart reads.
	// Both hold canonical paths.
	Direct, Rendered []string
	// Uncertain are those that a renderer may or may not have read.
	Uncertain []string
	// InBase are the files that the same unit has in the base.
	InBase []string
	Unused []UnusedFile
}

// UnusedFile is a file that gave no object.
type UnusedFile struct {
	message.Omission
	// Path is canonical.
	Path string
	// StopsDeploy is set when the named deployer fails on it, if that is given the same paths.
	StopsDeploy bool
}

// File is one file of a Tree.
type File struct {
	// Path is canonical. Shown is how a report spells it, and is empty for a file that is no part of the checkout.
	Path, Shown string
	// IsUncertain is set on a file that a render may or may not have read.
	IsUncertain bool
}

// Stdin is the path that reads standard input.
const Stdin = "-"

// Used are the files whose content is among the objects.
func (a FileUse) Used() []string { return slices.Concat(a.Direct, a.MayBeRendered()) }

// MayBeRendered are all the files that go, or may go, through a renderer.
func (a FileUse) MayBeRendered() []string { return slices.Concat(a.Rendered, a.Uncertain) }

// AddRendered adds files that a renderer reads.
func (a *FileUse) AddRendered(files ...File) {
	for _, file := range files {
		if file.IsUncertain {
			a.Uncertain = append(a.Uncertain, file.Path)
		} else {
			a.Rendered = append(a.Rendered, file.Path)
		}
	}
}
