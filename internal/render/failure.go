package render

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// A renderer's error may quote any of its input, including a Secret's values. The functions in this file collect the
// names in that input, which are the only parts of it that the guard lets stay in the message.

// idPlaceholders are the words that Kustomize prints for the missing parts of a resource's id.
const idPlaceholders = "noGrp noVer noNs noName"

// failure points at the line of a file that does not parse, if that is what Kustomize means.
func (d *watchedDisk) failure(err error, source api.Source, inTree bool) model.Object {
	text := strings.ReplaceAll(err.Error(), d.prefix(), "")
	if d.refusal != nil {
		return model.Object{Source: source, Problem: message.BuildRefused.With(message.Evidence{Detail: text})}
	}
	evidence := message.Evidence{Name: source.Root, Snippet: d.command}
	names := redact.Words{}.Add(idPlaceholders)
	for _, path := range slices.Sorted(maps.Keys(d.texts)) {
		names.Add(path)
		documents, _ := d.options.Cache.decode(d.texts[path])
		for _, each := range documents {
			addNames(names, "", each.value)
			base := filepath.Base(path)
			suspect := strings.Contains(text, base) || slices.Contains(kustomizationNames, base)
			isManifest := hasManifestName(path) || base == "Kustomization"
			if each.err != nil && evidence.File == "" && suspect && isManifest {
				evidence.File, evidence.Other = fmt.Sprintf("%s:%d", d.name(path), each.err.Line), each.err.Message
			}
		}
	}
	evidence.Value = redact.RenderError(errors.New(text), names, d.options.Guard)
	if inTree {
		return model.Object{Source: source, Problem: message.BuildFails.With(evidence)}
	}
	return model.Object{Source: source, Problem: message.KustomizeFails.With(evidence)}
}

// naming are the keys whose values name an object or a file.
var naming = []string{
	"apiVersion", "kind", "name", "namespace", "namePrefix", "nameSuffix", "group", "version",
	"resources", "bases", "components", "path", "files", "envs", "crds", "generators", "transformers", "behavior",
}

// addNames takes a document's keys and names, and nothing from where a Secret keeps its values.
func addNames(names redact.Words, key string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			if child != nil { // a bare word among the keys may be a value that lost its own
				names.Add(name)
			}
			if name != "data" && name != "stringData" {
				addNames(names, name, child)
			}
		}
	case []any:
		for _, item := range node {
			addNames(names, key, item)
		}
	case string:
		if slices.Contains(naming, key) && !strings.ContainsAny(node, " \n=") {
			names.Add(node)
		}
	}
}

var (
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	listsSecret    = regexp.MustCompile(`(?i)secret|stringData`)
	reference      = regexp.MustCompile(`[.$][A-Za-z_]\w*`)
	namedInAction  = regexp.MustCompile(`\b(?:required|fail|include|template|define) +\(?(?:printf +)?"[^"]*"`)
)

// namesIn lists a chart's files, its values' keys, and the words of its templates. A template that may
// hold a Secret gives only its references and its messages, as does a value that is a template itself.
func namesIn(chart *helmchart.Chart, values map[string]any, names redact.Words) redact.Words {
	addActions := func(text string) {
		for _, action := range templateAction.FindAllString(text, -1) {
			names.Add(namedInAction.FindAllString(action, -1)...).Add(reference.FindAllString(action, -1)...)
		}
	}
	var addKeys func(node any)
	addKeys = func(node any) {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				if child != nil {
					names.Add(key)
				}
				addKeys(child)
			}
		case []any:
			for _, item := range node {
				addKeys(item)
			}
		case string:
			addActions(node)
		}
	}
	addKeys(values)
	anyChart(chart, func(each *helmchart.Chart) bool {
		names.Add(each.Name(), each.Metadata.KubeVersion, string(each.Schema))
		addKeys(each.Values)
		for _, file := range each.Templates {
			names.Add(file.Name)
			isManifest := !strings.HasPrefix(path.Base(file.Name), "_") && path.Base(file.Name) != "NOTES.txt"
			if isManifest && listsSecret.MatchString(file.Name+string(file.Data)) {
				addActions(string(file.Data))
			} else {
				names.Add(string(file.Data))
			}
		}
		return false
	})
	return names
}
