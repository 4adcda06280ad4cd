package render

import (
	"crypto/sha256"
	"path"
	"strings"
)

// Reach gives, by name, the digest of each file that a build of the folders could read: all files below them, and
// whatever a text in a kustomization there names.
func (o Options) Reach(tree *Tree, folders []string) map[string][sha256.Size]byte {
	reached := map[string][sha256.Size]byte{}
	var visit func(name string)
	visit = func(name string) {
		if _, seen := reached[name]; seen {
			return
		}
		text, _ := tree.Text(name) // a folder has none
		reached[name] = sha256.Sum256([]byte(text))
		for _, below := range tree.Under(name) {
			visit(below)
		}
		if IsKustomization(name) {
			for _, mentioned := range o.Mentioned(tree, name) {
				visit(mentioned)
			}
		}
	}
	for _, folder := range folders {
		visit(folder)
	}
	return reached
}

// Mentioned takes each text in a kustomization for a name of the tree, whether or not there is such a file.
func (o Options) Mentioned(tree *Tree, kustomization string) (names []string) {
	text, _ := tree.Text(kustomization) // a build reports both failures
	documents, _ := o.Cache.decode(text)
	for _, each := range documents {
		eachText(each.value, func(entry string) {
			// A generator's file may follow a key.
			entry = entry[strings.LastIndex(entry, "=")+1:]
			if entry != "" {
				names = append(names, path.Join(path.Dir(kustomization), entry))
			}
		})
	}
	return names
}

func eachText(node any, visit func(string)) {
	switch node := node.(type) {
	case string:
		visit(node)
	case []any:
		for _, item := range node {
			eachText(item, visit)
		}
	case map[string]any:
		for _, child := range node {
			eachText(child, visit)
		}
	}
}
