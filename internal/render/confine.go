package render

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Confine refuses a path that leads outside the roots, or to a credential. Every read of a file that a
// repository names goes through it, or through a Tree that it has passed.
func (o Options) Confine(path string) error {
	if len(o.Roots) == 0 {
		return nil
	}
	target := Canonical(path)
	if slices.ContainsFunc(o.Credentials, func(file string) bool { return o.boundary(file) == target }) {
		return fmt.Errorf("%s leads to the kubeconfig, which is never read as a source; "+
			"remove what refers to it", o.display(path))
	}
	for _, root := range o.Roots {
		inside := Within(o.boundary(root), target)
		// actions/checkout leaves the job's token in .git/config.
		if inside != "" && !slices.Contains(strings.Split(filepath.ToSlash(inside), "/"), ".git") {
			return nil
		}
	}
	return fmt.Errorf("%s leads outside the checkout, where a pull request may not read; "+
		"move what it points to into the repository, or if you trust that folder, pass --allow-path", o.display(path))
}

// boundary is Canonical for a root or a credential. Every read is compared with those, so a run resolves each once.
func (o Options) boundary(path string) string {
	type resolving string
	return Once(cmp.Or(o.Cache, &Cache{}), resolving(path), func() string { return Canonical(path) })
}

// WorkTreeOf is the top of the Git work tree around a path, or empty.
func WorkTreeOf(path string) string {
	for folder := Canonical(path); ; folder = filepath.Dir(folder) {
		if isWorkTree(folder) {
			return folder
		}
		if folder == filepath.Dir(folder) {
			return ""
		}
	}
}

func isWorkTree(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil
}
