package redact

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Origin is all that decides which values of one object may be printed.
type Origin struct {
	// Manifest is the object as it is rendered. For an object that no render has, it is the live one.
	Manifest *unstructured.Unstructured
	// Masked is the Manifest as rendered with placeholders for all secret input. It is nil if the two are equal.
	Masked *unstructured.Unstructured
	// Base is the object as the base renders it, with placeholders too. It may be nil.
	Base *unstructured.Unstructured
	// Live may be nil.
	Live *unstructured.Unstructured
	// HasSecretInput is set when the object's unit takes values from a Secret, or did when it was last deployed.
	HasSecretInput bool
	// Words is set where the Manifest is a release's record, as in an audit, and the release had a secret input.
	// The Manifest then explains nothing, and a text is public only if it is made of these words.
	Words Words
	// IsSecret is set for an object of another kind that holds secret values, such as Helm's record in a ConfigMap.
	IsSecret bool
	// HasPlaceholders is set when Live is a Secret from a snapshot, which has only the keys.
	HasPlaceholders bool
	// OnlySafe is `--show-values safe`.
	OnlySafe bool
	// IsCommitted is set when the renders come from committed files alone. What they have is then safe too.
	IsCommitted bool
	Guard       *Guard
}

// Sensitive says which values and field names of one object are hidden, and makes the printable form of each.
type Sensitive struct {
	origin   Origin
	isSecret bool
	// public are the keys and the values that the renders with placeholders have.
	public func() sets.Set[string]
}

// SensitiveIn is called once for each object.
func SensitiveIn(origin Origin) Sensitive {
	origin.HasSecretInput = origin.HasSecretInput || origin.Masked != nil || origin.Words != nil
	return Sensitive{
		origin: origin, isSecret: origin.IsSecret || kube.KeyOf(origin.Manifest).GroupKind == kube.Secret,
		public: sync.OnceValue(func() sets.Set[string] {
			public := atomsOf(cmp.Or(origin.Masked, origin.Manifest).Object)
			if origin.Base != nil {
				public = public.Union(atomsOf(origin.Base.Object))
			}
			for _, text := range seq.Where(public.UnsortedList(), IsLong) {
				public.Insert(withoutCredentialLines(text))
			}
			return public
		}),
	}
}

// IsMasked reports whether a Secret's value goes into the manifest.
func (s Sensitive) IsMasked() bool { return s.origin.Masked != nil }

// ComesFromSecret is true of a field that differs when placeholders stand in for the unit's secret input.
func (s Sensitive) ComesFromSecret(path fields.Path) bool {
	return s.IsMasked() && !fields.Equal(fields.At(s.origin.Manifest, path), fields.At(s.origin.Masked, path))
}

// isSecretContent counts most of a Secret's annotations too: several tools keep a copy of the whole Secret in one.
func (s Sensitive) isSecretContent(path fields.Path) bool {
	return s.isSecret && !IsPublicInSecret(path)
}

// Value is the one way for an object's value into a report, a command or a diff. The first case that fits decides.
func (s Sensitive) Value(path fields.Path, value any) Value {
	return s.judge(path, value, s.namesCredential(path, value))
}

func (s Sensitive) judge(path fields.Path, value any, isNamedAsCredential bool) Value {
	switch {
	case s.isSecretContent(path) && s.origin.HasPlaceholders, HasStandIn(value):
		return Value{}
	case s.isSecretContent(path), s.ComesFromSecret(path):
		return hidden
	case isNamedAsCredential, CopiesManifest(path, value), looksLikeCredential(value):
		return hidden
	case s.origin.Guard.HoldsLongSecret(value):
		return hidden
	case IsSafe(path, value), isIdentity(path):
		return shown(value)
	case s.origin.OnlySafe && !s.origin.IsCommitted:
		return hidden
	case (s.origin.OnlySafe || s.origin.HasSecretInput) && !s.isExplained(value) && !s.isEnumerated(path):
		// An earlier render may have put a Secret's value here, in any form.
		return hidden
	case s.origin.Guard.HoldsAnySecret(value):
		return hidden
	}
	return shown(value)
}

// Values hides both if it hides either, since one would often give the other away. If one is unknown, both are.
func (s Sensitive) Values(path fields.Path, live, proposed any) Values {
	values := Values{s.Value(path, live), s.Value(path, proposed)}
	switch {
	case values.Live.State() == values.Proposed.State():
		return values
	case values.Live.State() == api.ValueRedacted, values.Proposed.State() == api.ValueRedacted:
		return Values{hidden, hidden}
	}
	return Values{}
}

// namesCredential asks both forms, since only one may have the variable that names the value.
func (s Sensitive) namesCredential(path fields.Path, value any) bool {
	return NamesCredential(s.origin.Manifest, path, value) ||
		(s.origin.Live != nil && NamesCredential(s.origin.Live, path, value))
}

// isEnumerated is true of a field that takes one of a few fixed words, such as a Service's type.
func (s Sensitive) isEnumerated(path fields.Path) bool {
	goType := kube.TypeAt(s.origin.Manifest.GroupVersionKind(), path)
	return goType != nil && goType.Kind() == reflect.String && strings.HasPrefix(goType.PkgPath(), "k8s.io/api/")
}

// isExplained reports whether each text in a value is one that a render with placeholders has.
func (s Sensitive) isExplained(value any) bool {
	switch value := value.(type) {
	case string:
		if s.origin.Words != nil {
			return s.origin.Words.Explain(value)
		}
		return value == "" || s.public().Has(value)
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !s.isExplained(item) })
	case map[string]any:
		for key, child := range value {
			if !s.isExplained(key) || !s.isExplained(child) {
				return false
			}
		}
	}
	return true
}

// HidesName is true of an object from a release's record whose name its chart does not spell out.
func (s Sensitive) HidesName() bool {
	return s.origin.Words != nil && !s.origin.Words.Explain(s.origin.Manifest.GetName())
}

// Field is the one way for a field's path into a report.
func (s Sensitive) Field(path fields.Path) Field {
	declared := kube.DeclaredSteps(s.origin.Manifest.GroupVersionKind(), path)
	for index, step := range path {
		if !declared[index] && !s.mayName(path[:index+1], step) {
			return Field{path: path, printed: path[:index].String() + "." + Mark, isHidden: true}
		}
	}
	return Field{path: path, printed: path.String()}
}

// Printed is Field for a path that the server has printed. path is nil if no form of the object has the field.
func (s Sensitive) Printed(printed string, path fields.Path) Field {
	switch field := s.Field(path); {
	case field.isHidden:
		return field
	case path == nil && (s.origin.HasSecretInput || s.origin.Guard.HoldsAnySecret(printed) || IsStandIn(printed)):
		return Field{printed: Mark, isHidden: true}
	}
	return Field{path: path, printed: printed}
}

// mayName judges the last step of a path, where the author chooses its name.
func (s Sensitive) mayName(path fields.Path, step fieldpath.PathElement) bool {
	plain := cmp.Or(s.origin.Masked, s.origin.Manifest)
	if slices.ContainsFunc(namesIn(step), IsStandIn) {
		return false
	}
	if s.origin.Words == nil && fields.Has(plain.Object, path) {
		return true
	}
	return !slices.ContainsFunc(namesIn(step), func(name string) bool {
		isUnexplained := s.origin.HasSecretInput && !s.isExplained(name) && !wellKnownName.MatchString(name)
		return isUnexplained || s.origin.Guard.HoldsAnySecret(name)
	})
}

// wellKnownName is a port's protocol, or a label or an annotation of Kubernetes or of a deployer.
var wellKnownName = regexp.MustCompile(
	`^(TCP|UDP|SCTP)$|^([a-z-]+\.)*(kubernetes\.io|k8s\.io|helm\.sh|fluxcd\.io|argoproj\.io)/[A-Za-z-]+$`)

// namesIn gives the texts in a step of a path: a map's key, or the values that identify a list's item.
func namesIn(step fieldpath.PathElement) (names []string) {
	switch {
	case step.FieldName != nil:
		return []string{*step.FieldName}
	case step.Value != nil && (*step.Value).IsString():
		return []string{(*step.Value).AsString()}
	case step.Key != nil:
		for _, key := range *step.Key {
			if key.Value.IsString() {
				names = append(names, key.Value.AsString())
			}
		}
	}
	return names
}

// Names gives the short forms of paths, each once.
func (s Sensitive) Names(paths []fields.Path) []string {
	return seq.Set(seq.Map(paths, func(path fields.Path) string { return s.Field(path).Label() }))
}

// HidesAny reports whether a part of any of the paths is hidden.
func (s Sensitive) HidesAny(paths ...fields.Path) bool {
	return slices.ContainsFunc(paths, func(path fields.Path) bool { return s.Field(path).isHidden })
}
