package flux

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// variable matches the escape $${, or ${NAME} with whatever follows the name.
var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)([^}]*)\}`)

// Substitute fills ${VAR} as Flux does: in the YAML text, so that `replicas: ${COUNT}` becomes a number.
// An object with a variable that it cannot fill gets a Problem.
func Substitute(objects []api.Object, values map[string]string) []api.Object {
	objects = slices.Clone(objects)
	for index := range objects {
		object := &objects[index]
		mayHaveVariables := object.Source.Text == "" || object.Source.Renderer != "" || strings.Contains(object.Source.Text, "${")
		if object.Problem == nil && mayHaveVariables && option(object.Manifest, "substitute") != "disabled" {
			substitute(object, values)
		}
	}
	return objects
}

func substitute(object *api.Object, values map[string]string) {
	text, err := yaml.Marshal(object.Manifest.Object)
	if err != nil || !variable.Match(text) {
		return
	}
	var unfilled []string
	filled := variable.ReplaceAllStringFunc(string(text), func(match string) string {
		parts := variable.FindStringSubmatch(match)
		name, rest := parts[1], parts[2]
		value, given := values[name]
		switch {
		case name == "":
			return "${"
		case strings.HasPrefix(rest, ":=") || strings.HasPrefix(rest, ":-"):
			return cmp.Or(value, rest[2:])
		case given && (rest == "" || rest[0] == '='):
			return value
		case strings.HasPrefix(rest, "="):
			return rest[1:]
		}
		unfilled = append(unfilled, "${"+name+"}")
		return match
	})

	decoded, _ := document.Document{Text: filled}.Decode()
	content, isObject := decoded.(map[string]any)
	switch {
	case len(unfilled) > 0 && kube.KeyOf(object.Manifest).GroupKind == kube.Secret:
		object.Problem = message.UnfilledVariable.Problem() // the name may be part of a password
	case len(unfilled) > 0:
		object.Problem = message.UnfilledVariable.With(message.Evidence{Names: seq.Set(unfilled)})
	case !isObject:
		object.Problem = message.BrokenByVariable.Problem()
	default:
		object.Manifest = &unstructured.Unstructured{Object: content}
	}
}
