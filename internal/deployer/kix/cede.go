package kix

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var ceded = kube.Annotation("kix.run/cede-fields")

const quoted = `"(?:\\.|[^"\\])*"`

var (
	// Commas separate paths only outside brackets and quotes, and likewise an item's keys.
	listEntry = regexp.MustCompile(`(?:\[(?:` + quoted + `|[^\]])*\]|` + quoted + `|[^,])+`)
	item      = regexp.MustCompile(`^\[((?:` + quoted + `|[^\]])*)\]`)
)

func cededPaths(manifest *unstructured.Unstructured) []string {
	paths := seq.Map(listEntry.FindAllString(ceded.On(manifest), -1), strings.TrimSpace)
	return seq.Where(paths, func(path string) bool { return path != "" })
}

// covers compares a ceded path with the server's path, step by step.
// A ceded path covers everything beneath it, and [*] is its only wildcard.
func covers(written string, path fields.Path) bool {
	rest := "." + strings.TrimPrefix(written, ".")
	for _, element := range path {
		var matches bool
		if element.FieldName != nil {
			rest, matches = strings.CutPrefix(rest, "."+*element.FieldName)
		} else if step := item.FindStringSubmatch(rest); step != nil {
			rest, matches = rest[len(step[0]):], names(step[1], element)
		}
		if !matches || rest == "" {
			return matches
		}
	}
	return false
}

// names reports whether the text between brackets is the list item. All its keys are needed, in the server's order.
func names(text string, element fieldpath.PathElement) bool {
	keys := seq.Map(listEntry.FindAllString(text, -1), func(key string) string {
		name, written, isKeyed := strings.Cut(strings.TrimSpace(key), "=")
		var decoded any = written
		if !isKeyed {
			return name
		} else if json.Valid([]byte(written)) {
			_ = utiljson.Unmarshal([]byte(written), &decoded)
		}
		return name + "=" + value.ToString(value.NewValueInterface(decoded))
	})
	return text == "*" || "["+strings.Join(keys, ",")+"]" == element.String()
}

// hindrance says why Kix could not take the field out of the manifest for its second try.
func hindrance(manifest *unstructured.Unstructured, path fields.Path) message.Code {
	for index, element := range path {
		if strings.Contains(fields.Name(path, index), ".") {
			return message.DottedKeyNotCeded
		}
		stated, _ := fields.At(manifest, path[:index+1]).(map[string]any)
		isUnstated := func(key value.Field) bool { return stated[key.Name] == nil }
		if element.Key != nil && slices.ContainsFunc(*element.Key, isUnstated) {
			return message.UnstatedKeyNotCeded
		}
	}
	return ""
}

func (kix) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	if !slices.ContainsFunc(cededPaths(object.Manifest), func(written string) bool { return covers(written, path) }) {
		return false, ""
	}
	caveat := hindrance(object.Manifest, path)
	return caveat == "", caveat
}

func (kix) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	if slices.ContainsFunc(paths, func(path fields.Path) bool { return hindrance(object.Manifest, path) != "" }) {
		return nil
	}
	added := seq.Map(paths, func(path fields.Path) string { return strings.TrimPrefix(path.String(), ".") })
	list := ""
	for _, entry := range append(cededPaths(object.Manifest), added...) {
		list += strings.ReplaceAll(strconv.Quote(entry), "${", `\${`) + " "
	}
	return []message.Remedy{message.CedeInKix.With(message.Evidence{Snippet: "ownership.cede = [ " + list + "];"})}
}
