package argocd

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const skipMarker = "+argocd:skip-file-rendering"

// takes reports whether a file, by its path from the source's folder, is one of the directory's.
func (d directorySource) takes(name string) bool {
	hasKnownExtension := slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name))
	isInReach := d.Recurse || !strings.Contains(name, "/")
	return hasKnownExtension && isInReach &&
		(d.Exclude == "" || !matches(d.Exclude, name)) && (d.Include == "" || matches(d.Include, name))
}

func (p pass) readDirectory(from located, tree *render.Tree) (result part) {
	directory, folder := cmp.Or(from.Directory, &directorySource{}), from.folder()
	result.around = tree.FilesUnder(folder)
	for _, name := range tree.Under(folder) {
		if !directory.takes(strings.TrimPrefix(name, folder+"/")) {
			continue
		}
		file, _ := tree.File(name)
		written, problem := tree.Read("file", name)
		source := api.Source{File: file.Shown}
		result.files = append(result.files, file)
		if problem != nil {
			result.objects = append(result.objects, model.Object{Source: source, Problem: problem})
			continue
		}
		switch {
		case strings.Contains(written.Text, skipMarker):
		case path.Ext(name) == ".jsonnet":
			objects, read := p.repository.Jsonnet(tree, name, p.jsonnet(from))
			result.objects = append(result.objects, objects...)
			result.files = append(result.files, read...)
			failed := seq.First(objects, func(object model.Object) bool { return object.Problem != nil })
			result.problem = cmp.Or(result.problem, failed.Problem)
		default:
			objects := p.repository.Documents(written)
			if isIgnored(written, objects) {
				result.foreign = append(result.foreign, file)
			} else if path.Ext(name) == ".json" && strings.HasPrefix(strings.TrimSpace(written.Text), "[") {
				array := model.Object{Source: source, Problem: message.JSONArray.Problem()}
				result.objects = append(result.objects, array)
			} else {
				result.objects = append(result.objects, objects...)
				result.written = append(result.written, written)
			}
		}
	}
	return result
}

// isIgnored is true of a YAML file that starts with something other than an object,
// and lacks one of the keys that every manifest has.
func isIgnored(file render.Written, objects []model.Object) bool {
	has := func(key string) bool { return strings.Contains(file.Text, key+":") }
	if path.Ext(file.Name) == ".json" || len(objects) == 0 || objects[0].Problem == nil {
		return false
	}
	if has("apiVersion") && has("kind") && has("metadata") {
		return false
	}
	return !objects[0].Problem.Is(message.NoAPIVersion)
}

func (p pass) jsonnet(from located) render.JsonnetSettings {
	stated := cmp.Or(cmp.Or(from.Directory, &directorySource{}).Jsonnet, &render.JsonnetSettings{})
	expand := func(variable render.JsonnetVariable) render.JsonnetVariable {
		variable.Value = p.expand(from.appSource, variable.Value)
		return variable
	}
	return render.JsonnetSettings{
		ExtVars: seq.Map(stated.ExtVars, expand),
		TLAs:    seq.Map(stated.TLAs, expand),
		Libs:    append([]string{from.folder()}, seq.Map(stated.Libs, render.Clean)...),
	}
}
