package flux

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Substitute fills ${VAR} as Flux does: in the YAML text, so that `replicas: ${COUNT}` becomes a number.
// Unless it is certain that Flux sees these very objects, one without a variable keeps its $$.
// An object with a variable that cannot be filled gets a Problem.
func Substitute(objects []api.Object, values map[string]string, certain bool) []api.Object {
	objects, sign := slices.Clone(objects), "${"
	if certain {
		sign = "$"
	}
	exempts := func(mark func(string) deployer.Mark, object *api.Object) bool {
		return mark(prefix+"substitute").On(object.Manifest) == "disabled"
	}
	for index := range objects {
		object := &objects[index]
		if object.Problem != nil || exempts(deployer.Label, object) || exempts(deployer.Annotation, object) {
			continue
		}
		encoded, _ := json.Marshal(object.Manifest.Object) // it was JSON before, and YAML costs far more
		if !bytes.Contains(encoded, []byte(sign)) {
			continue
		}
		if text, err := yaml.JSONToYAML(encoded); err == nil {
			substitute(object, string(text), values)
		}
	}
	return objects
}

func substitute(object *api.Object, text string, values map[string]string) {
	template, err := envsubst.Parse(text)
	if err != nil {
		object.Problem = message.MalformedVariable.Problem()
		return
	}
	filled, unfilled := fill(template, values)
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

// fill names the first few variables that have neither a value nor a default. The library stops at each.
func fill(template *envsubst.Template, values map[string]string) (filled string, unfilled []string) {
	for last := ""; len(unfilled) < 20; unfilled = append(unfilled, last) {
		filled, err := template.Execute(func(name string) (string, bool) {
			value, given := values[name]
			last = "${" + name + "}"
			return strings.ReplaceAll(value, "\n", ""), given || slices.Contains(unfilled, last)
		})
		if err == nil {
			return filled, unfilled
		}
	}
	return "", unfilled
}
