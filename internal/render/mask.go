package render

import (
	"cmp"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// WithMask ties an object to its render with placeholders. If that failed, masked is nil: every value then counts as a
// Secret's, and so does a name that the public words do not explain. An object with such a name is given up.
func WithMask(object model.Object, masked *unstructured.Unstructured, public redact.Words) model.Object {
	key := kube.KeyOf(object.Manifest)
	switch {
	case masked == nil && public != nil && public.Explain(key.Namespace+"/"+key.Name):
		object.Masked = redact.AllMasked(object.Manifest)
	case masked == nil || kube.KeyOf(masked) != key:
		return model.Object{Source: object.Source, Problem: message.NameFromSecret.Problem()}
	case !reflect.DeepEqual(masked, object.Manifest):
		object.Masked = masked
	}
	return object
}

// PairMasked is WithMask for a whole render. It also takes out of a renderer's error what the placeholders change.
// public is called only if the placeholders have broken something that renders without them.
func PairMasked(objects, masked []model.Object, public func() redact.Words) []model.Object {
	byKey := map[kube.Key]*unstructured.Unstructured{}
	for _, object := range masked {
		if object.Manifest != nil {
			byKey[kube.KeyOf(object.Manifest)] = object.Manifest
		}
	}
	var words redact.Words
	if countBroken(masked) > countBroken(objects) {
		words = public()
	}
	maskedFailure := seq.First(masked, quotesRenderer).Problem
	return seq.Map(objects, func(object model.Object) model.Object {
		if quotesRenderer(object) {
			object.Problem = MaskFailure(object.Problem, maskedFailure)
		}
		if object.Manifest == nil {
			return object
		}
		return WithMask(object, byKey[kube.KeyOf(object.Manifest)], words)
	})
}

func countBroken(objects []model.Object) int {
	return len(seq.Where(objects, func(object model.Object) bool { return object.Manifest == nil }))
}

func quotesRenderer(object model.Object) bool {
	return object.Problem != nil && object.Problem.Reason.Evidence.Value.IsShown()
}

// MaskFailure is for the failure of a render with secret input. masked is that of the render with placeholders, or nil.
func MaskFailure(actual, masked *message.Problem) *message.Problem {
	if !actual.Reason.Evidence.Value.IsShown() {
		return actual
	}
	var other redact.Value
	if masked != nil {
		other = masked.Reason.Evidence.Value
	}
	narrowed := *actual
	narrowed.Reason.Evidence.Value = redact.CommonError(actual.Reason.Evidence.Value, other)
	return &narrowed
}

// publicWords are all the words from which the chart can make a name without secret input.
func (c *Chart) publicWords(installation model.Installation) redact.Words {
	words := redact.PlainWords(cmp.Or(c.masked, c).values).Add(installation.Release, installation.Namespace)
	for _, file := range c.texts[1:] { // the first is the values
		words.Add(string(file))
	}
	return words.WithParts()
}

// Credentials are the credentials found among the chart's values and its defaults.
func (c *Chart) Credentials() sets.Set[string] { return c.credentials }

// maskFlags gives the chart a twin with placeholders, if the command line gives it a credential.
func (c *Chart) maskFlags(folder string) error {
	outside, err := c.options.valuesOutside(c.options.TopOf(folder))
	secrets := redact.Credentials(outside)
	if err != nil || len(secrets) == 0 {
		return err
	}
	isPublic := func(key, text string) bool { return !secrets.Has(text) || !redact.IsCredential(key, text) }
	if masked, _ := redact.Placeholders(c.values, "", isPublic).(map[string]any); !reflect.DeepEqual(masked, c.values) {
		c.masked = c.With(masked)
	}
	return nil
}
