package render

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

func (o Options) leaveOut(path string, gap message.Gap, folder string) model.UnusedFile {
	omission := gap.With(message.Evidence{File: o.display(folder)})
	omission.File = o.display(path)
	return model.UnusedFile{Omission: omission, Path: Canonical(path)}
}

// peek reads a file that is only accounted for. It is false if the file cannot, or may not, be read.
func (o Options) peek(path string) (text string, read bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || o.Confine(path) != nil {
		return "", false
	}
	text, err := yamledit.ReadFile(path, yamledit.MaxFileSize)
	return text, err == nil
}

var (
	kindKey    = regexp.MustCompile(`(?m)(^[ \t-]{0,2}|[{,]\s*)["']?kind["']? *:`)
	versionKey = regexp.MustCompile(`(?m)(^[ \t-]{0,2}|[{,]\s*)["']?apiVersion["']? *:`)
)

// unread lists the manifests below a kustomization or a chart that are not accounted for, and accounts for them.
// A search does not enter such a folder, since most files in it mean nothing by themselves.
func (f *finder) unread(folder, shown string, gap message.Gap, accounted map[string]bool) (files []model.UnusedFile) {
	if accounted[Canonical(folder)+"/"] { // a link may lead back up
		return nil
	}
	accounted[Canonical(folder)+"/"] = true
	entries, _ := os.ReadDir(folder) // a packaged chart has none
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		marksFolder := entry.Name() == "Chart.yaml" || slices.Contains(kustomizationNames, entry.Name())
		switch {
		case err != nil || f.passesOver(path):
		case info.IsDir() && f.Confine(path) == nil:
			files = append(files, f.unread(path, shown, gap, accounted)...)
		case (marksFolder || hasManifestName(path) || isJsonnet(path)) && !accounted[Canonical(path)]:
			accounted[Canonical(path)] = true
			text, read := f.peek(path)
			marksInnerFolder := marksFolder && folder != shown
			holdsObject := !marksFolder && kindKey.MatchString(text) && versionKey.MatchString(text)
			if !read || isJsonnet(path) || marksInnerFolder || holdsObject {
				files = append(files, f.leaveOut(path, gap, shown))
			}
		}
	}
	return files
}

// accountForFolders lists the files that kustomizations and charts hide from a search. Where their folders are nested,
// the innermost one gives the reason for a file.
func (f *finder) accountForFolders(inputs []input, results []loaded, account *model.FileUse) {
	accounted := map[string]bool{}
	unused := seq.Map(account.Unused, func(file model.UnusedFile) string { return file.Path })
	for _, path := range append(account.Used(), unused...) {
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
			for _, file := range result.read {
				if _, read := f.peek(file.Path); read && !accounted[file.Path] {
					accounted[file.Path] = true
					account.Unused = append(account.Unused, f.leaveOut(file.Path, gap, in.path))
				}
			}
		case in.kind == kustomization && !result.built && !result.isComponent:
			continue // its failure is reported, and it never came to read the rest
		case in.kind == kustomization:
			gap = message.NotInKustomization
		}
		account.Unused = append(account.Unused, f.unread(in.path, in.path, gap, accounted)...)
	}
	slices.SortFunc(account.Unused, func(a, b model.UnusedFile) int { return cmp.Compare(a.File, b.File) })
}
