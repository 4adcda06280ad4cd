package argocd

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/gosimple/slug"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// parameters are what a generator gives for one Application.
// In the plain syntax they are flat, with dots in their keys.
type parameters = map[string]any

// syntax fills an ApplicationSet's templates. Without functions it is the plain one.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/utils/utils.go
type syntax struct {
	functions template.FuncMap
	options   []string
}

func (s syntax) isGo() bool { return s.functions != nil }

var goOptions = []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}

func goSyntax(functions template.FuncMap, options []string) syntax {
	functions["normalize"], functions["slugify"] = normalize, slugify
	functions["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	functions["fromYaml"] = func(text string) (map[string]any, error) { return render.ReadValues("the text", text) }
	functions["fromYamlArray"] = func(text string) ([]any, error) { return readYAML[[]any](text) }
	return syntax{functions, options}
}

// readYAML holds a text to the limits on aliases before it decodes it.
func readYAML[Value any](text string) (value Value, err error) {
	for _, each := range yamledit.Split(text) {
		if _, failure := each.MeasureAliases(); failure != nil {
			return value, failure
		}
	}
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var plainTag = regexp.MustCompile(`(?s)\{\{(.*?)\}\}`)

func (s syntax) fill(text string, with parameters) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	} else if !s.isGo() {
		return plainTag.ReplaceAllStringFunc(text, func(tag string) string {
			if value, isKnown := with[strings.TrimSpace(tag[2:len(tag)-2])].(string); isKnown {
				return value
			}
			return tag
		}), nil
	}
	parsed, err := template.New("").Funcs(s.functions).Option(s.options...).Parse(text)
	var filled strings.Builder
	if err == nil {
		err = parsed.Execute(&filled, with)
	}
	return filled.String(), err
}

// fillAll copies a tree, and fills each key and text by itself.
// Under a key that is lenient, a text with an unknown parameter stays as it is.
func (s syntax) fillAll(
	node any, with parameters, lenient func(keys []string) bool, keys ...string,
) (filled any, err error) {
	switch node := node.(type) {
	case string:
		if !lenient(keys) {
			return s.fill(node, with)
		} else if text, err := (syntax{s.functions, []string{"missingkey=error"}}).fill(node, with); err == nil {
			return text, nil
		}
	case []any:
		items := make([]any, len(node))
		for index := 0; index < len(node) && err == nil; index++ {
			items[index], err = s.fillAll(node[index], with, lenient, keys...)
		}
		return items, err
	case map[string]any:
		entries := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			name, err := s.fill(key, with)
			if err == nil {
				entries[name], err = s.fillAll(node[key], with, lenient, append(slices.Clip(keys), key)...)
			}
			if err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return node, nil
}

// flatten gives each value under its keys and positions, joined by dots.
func flatten(node any, prefix string, into map[string]string) map[string]string {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			flatten(child, prefix+key+".", into)
		}
	case map[string]string:
		for key, child := range node {
			into[prefix+key] = child
		}
	case []any:
		for index, item := range node {
			flatten(item, prefix+strconv.Itoa(index)+".", into)
		}
	default:
		into[strings.TrimSuffix(prefix, ".")] = fmt.Sprint(node)
	}
	return into
}

func flat(node any) parameters {
	all := parameters{}
	for key, value := range flatten(node, "", map[string]string{}) {
		all[key] = value
	}
	return all
}

var notInName = regexp.MustCompile(`[^-a-z0-9.]`)

func normalize(name string) string {
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

// slugging guards the library's settings, which are global.
var slugging sync.Mutex

// slugify takes a name, after an optional length and whether to cut between words.
func slugify(arguments ...any) string {
	slugging.Lock()
	defer slugging.Unlock()
	slug.MaxLength, slug.EnableSmartTruncate = 50, true
	var name string
	for _, argument := range arguments {
		switch argument := argument.(type) {
		case int:
			slug.MaxLength = argument
		case bool:
			slug.EnableSmartTruncate = argument
		case string:
			name = argument
		}
	}
	return slug.Make(normalize(name))
}
