package flux

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	fluxkustomize "github.com/fluxcd/pkg/kustomize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/provider"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Substitute fills ${VAR} as Flux does: in the YAML text, so that `replicas: ${COUNT}` becomes a number.
// Unless it is certain that Flux sees these very objects, one without a variable keeps its $$.
// An object with a variable that cannot be filled gets a Problem.
func Substitute(objects []model.Object, values map[string]string, certain bool) []model.Object {
	return seq.Map(objects, func(object model.Object) model.Object {
		if object.Problem != nil {
			return object
		}
		text := textToFill(object.Manifest)
		if strings.Contains(text, "${") || (certain && strings.Contains(text, "$")) {
			object.Manifest, object.Problem = fill(object.Manifest, used(text, values), message.UnfilledVariable)
		}
		return object
	})
}

// SubstituteIn is Substitute for a unit's objects, with a second pass for what has a Secret's value or takes one.
func SubstituteIn(u *model.Unit, values map[string]string, certain bool) []model.Object {
	placeholders := labels.Merge(values, u.MaskedVariables)
	objects := Substitute(u.Objects, values, certain)
	for index, object := range u.Objects {
		if object.Problem != nil || objects[index].Problem != nil {
			continue
		} else if object.Masked == nil && len(u.MaskedVariables) == 0 {
			continue
		}
		plain := cmp.Or(object.Masked, object.Manifest)
		masked := Substitute([]model.Object{{Manifest: plain}}, placeholders, certain)[0]
		var public redact.Words
		if masked.Problem != nil {
			masked.Manifest = nil
			public = redact.PlainWords([]any{plain.Object, used(textToFill(plain), placeholders)}).WithParts()
		}
		objects[index] = render.WithMask(objects[index], masked.Manifest, public)
	}
	return objects
}

// textToFill gives the text in which to look for variables, or "" if the object opts out of substitution.
// The text is only searched, so it is JSON, which costs far less to write than YAML.
func textToFill(manifest *unstructured.Unstructured) string {
	const key = prefix + "substitute"
	if kube.Label(key).On(manifest) == "disabled" || kube.Annotation(key).On(manifest) == "disabled" {
		return ""
	}
	encoded, _ := json.Marshal(manifest.Object) // it was JSON before
	return string(encoded)
}

var (
	variable   = regexp.MustCompile(`\$\$|\$\{#?(\w+)`)
	identifier = regexp.MustCompile(`^[_[:alpha:]]\w*$`)
	unset      = regexp.MustCompile(`variable not set \(strict mode\): "(.*)"`)
)

func variablesIn(text string) []string {
	nameIn := func(match []string) (string, bool) { return match[1], match[1] != "" }
	return seq.Set(seq.Pick(variable.FindAllStringSubmatch(text, -1), nameIn))
}

func used(text string, values map[string]string) map[string]any {
	picked := map[string]any{}
	for _, name := range variablesIn(text) {
		if value, isSet := values[name]; isSet && identifier.MatchString(name) {
			picked[name] = value
		}
	}
	return picked
}

var resources = provider.NewDefaultDepProvider().GetResourceFactory()

// fill substitutes the values with Flux's own library. If there is a problem, it gives the manifest as it was.
// The problem names the first few variables that have neither a value nor a default.
func fill(
	manifest *unstructured.Unstructured, values map[string]any, lacking message.Obstacle,
) (*unstructured.Unstructured, *message.Problem) {
	settings := unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"postBuild": map[string]any{"substitute": values}},
	}}
	var unfilled []string
	for {
		var encoded []byte
		resource, err := resources.FromMap(manifest.Object)
		if err == nil {
			resource, err = fluxkustomize.SubstituteVariables(context.Background(), nil, settings, resource,
				fluxkustomize.SubstituteWithDryRun(true),
				fluxkustomize.SubstituteWithStrict(true),
				fluxkustomize.SubstituteWithAlways(true))
		}
		if err == nil {
			encoded, err = resource.MarshalJSON()
		}
		filled := &unstructured.Unstructured{}
		// The library stops at the first unset variable, so each round finds one more.
		missing := unset.FindStringSubmatch(fmt.Sprint(err))
		switch {
		case missing != nil && len(unfilled) < 20:
			values[missing[1]] = ""
			unfilled = append(unfilled, "${"+missing[1]+"}")
		case len(unfilled) > 0 && kube.KeyOf(manifest).GroupKind == kube.Secret:
			return manifest, lacking.Problem() // the name may be part of a password
		case len(unfilled) > 0:
			return manifest, lacking.With(message.Evidence{Names: seq.Set(unfilled)})
		case strings.Contains(fmt.Sprint(err), "variable substitution failed"):
			return manifest, message.MalformedVariable.Problem()
		case err != nil || filled.UnmarshalJSON(encoded) != nil:
			return manifest, message.BrokenByVariable.Problem()
		default:
			return filled, nil
		}
	}
}
