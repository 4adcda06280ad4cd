package source

import (
	"cmp"
	"crypto/sha256"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Account says what became of the files in a list of paths.
type Account struct {
	// Direct are the files that were read as manifests, and Rendered those that a kustomization or a chart reads. Both are canonical.
	Direct, Rendered []string
	LeftOut          []LeftOut
}

// LeftOut is a file that gave no object.
type LeftOut struct {
	api.Omission
	// Path is canonical, and Digest tells whether a change touches the file.
	Path   string
	Digest [sha256.Size]byte
}

// Used are the files whose content is among the objects.
func (a Account) Used() []string { return slices.Concat(a.Direct, a.Rendered) }

// MarkChanged flags what the base's account lacks, or has with other content.
func (a Account) MarkChanged(base Account) {
	digests := map[string][sha256.Size]byte{}
	for _, before := range base.LeftOut {
		digests[before.File] = before.Digest
	}
	for index, file := range a.LeftOut {
		a.LeftOut[index].Changed = digests[file.File] != file.Digest
	}
}

func (o Options) leaveOut(path, text string, gap message.Gap, folder string) LeftOut {
	omission := gap.With(message.Evidence{File: o.display(folder)})
	omission.File = o.display(path)
	return LeftOut{omission, canonical(path), sha256.Sum256([]byte(text))}
}

// peek reads a file that is only accounted for. It is false if the file cannot, or may not, be read.
func (o Options) peek(path string) (text string, read bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || o.Confine(path) != nil {
		return "", false
	}
	text, err := document.ReadFile(path, document.MaxFileSize)
	return text, err == nil
}

var (
	kindKey    = regexp.MustCompile(`(?m)(^[ \t-]{0,2}|[{,]\s*)["']?kind["']? *:`)
	versionKey = regexp.MustCompile(`(?m)(^[ \t-]{0,2}|[{,]\s*)["']?apiVersion["']? *:`)
)

// unread lists the manifests below a kustomization or a chart that are not accounted for, and accounts for them.
// A search does not enter such a folder, since most files in it mean nothing by themselves.
func (f *finder) unread(folder, shown string, gap message.Gap, accounted map[string]bool) (files []LeftOut) {
	if accounted[canonical(folder)+"/"] { // a link may lead back up
		return nil
	}
	accounted[canonical(folder)+"/"] = true
	entries, _ := os.ReadDir(folder) // a packaged chart has none
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		marksFolder := entry.Name() == "Chart.yaml" || slices.Contains(kustomizationNames, entry.Name())
		switch {
		case err != nil || f.passesOver(path):
		case info.IsDir() && f.Confine(path) == nil:
			files = append(files, f.unread(path, shown, gap, accounted)...)
		case (marksFolder || hasManifestName(path) || isJsonnet(path)) && !accounted[canonical(path)]:
			accounted[canonical(path)] = true
			text, read := f.peek(path)
			if !read || isJsonnet(path) || (marksFolder && folder != shown) || (!marksFolder && kindKey.MatchString(text) && versionKey.MatchString(text)) {
				files = append(files, f.leaveOut(path, text, gap, shown))
			}
		}
	}
	return files
}

// accountForFolders names what the kustomizations and the charts hide from a search. The innermost speaks for a file.
func (f *finder) accountForFolders(inputs []input, results []loaded, account *Account) {
	accounted := map[string]bool{}
	for _, path := range append(account.Used(), seq.Map(account.LeftOut, func(file LeftOut) string { return file.Path })...) {
		accounted[path] = true
	}
	var folders []int
	for index, in := range inputs {
		if in.kind == kustomization || in.kind == chart {
			folders = append(folders, index)
		}
	}
	slices.SortStableFunc(folders, func(a, b int) int { return len(inputs[b].identity) - len(inputs[a].identity) })
	for _, index := range folders {
		in, result, gap := inputs[index], results[index], message.NotInChart
		switch {
		case result.isComponent && !accounted[in.identity]:
			gap = message.NotIncluded
			// What only this component reads is hidden from the search, wherever it lies.
			for _, path := range result.read {
				if text, read := f.peek(path); read && !accounted[path] {
					accounted[path], account.LeftOut = true, append(account.LeftOut, f.leaveOut(path, text, gap, in.path))
				}
			}
		case in.kind == kustomization && !result.built && !result.isComponent:
			continue // its failure is reported, and it never came to read the rest
		case in.kind == kustomization:
			gap = message.NotInKustomization
		}
		account.LeftOut = append(account.LeftOut, f.unread(in.path, in.path, gap, accounted)...)
	}
	slices.SortFunc(account.LeftOut, func(a, b LeftOut) int { return cmp.Compare(a.File, b.File) })
}
