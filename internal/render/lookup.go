package render

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// maxLookups bounds the requests that one render can make a cluster answer.
const maxLookups = 1000

// lookups answers one render.
type lookups struct {
	finder model.Finder
	guard  *redact.Guard
	// hides gives placeholders for each Secret's values.
	hides bool

	called, askedForSecret, sawSecret, sawRedacted bool
	asked                                          []model.Question
	// versions has the API version in which each kind was asked for.
	versions map[schema.GroupKind]string
}

func (l *lookups) function(ctx context.Context) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		l.called = true
		if l.finder == nil {
			return map[string]any{}, nil
		}
		wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
		key := kube.Key{GroupKind: wanted.GroupKind(), Namespace: namespace, Name: name}
		l.askedForSecret = l.askedForSecret || key.GroupKind == kube.Secret
		isNew := !slices.ContainsFunc(l.asked, func(earlier model.Question) bool { return earlier.Key == key })
		if isNew && len(l.asked) == maxLookups {
			return nil, fmt.Errorf("more than %d objects are looked up", maxLookups)
		}
		// The name may come from a Secret, which only the render with placeholders shows.
		found := l.finder.Look(model.Unrecorded(ctx), wanted, namespace, name, "")
		if isNew {
			if l.versions == nil {
				l.versions = map[schema.GroupKind]string{}
			}
			l.asked = append(l.asked, model.Question{Key: key, Problem: found.Problem})
			l.versions[key.GroupKind] = wanted.Version
		}
		items := seq.Map(found.Objects, func(object *unstructured.Unstructured) any { return l.copyOf(object) })
		l.sawRedacted = l.sawRedacted || (found.Redacted && len(items) > 0)
		switch {
		case found.Unserved:
			return nil, errors.New("the server could not find the requested resource")
		case name == "" && found.Problem == nil:
			return map[string]any{
				"apiVersion": apiVersion,
				"kind":       kind + "List",
				"metadata":   map[string]any{},
				"items":      append([]any{}, items...),
			}, nil
		case len(items) == 0:
			return map[string]any{}, nil
		}
		return items[0].(map[string]any), nil
	}
}

// copyOf gives what a template may modify.
func (l *lookups) copyOf(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy().Object
	if kube.KeyOf(object).GroupKind != kube.Secret {
		return l.withStandIns(content)
	}
	l.sawSecret = true
	l.guard.LearnObject(object)
	if !l.hides {
		return content
	}
	data := fields.Or[map[string]any](content, nil, "data")
	for key, value := range data {
		decoded, _ := base64.StdEncoding.DecodeString(fmt.Sprint(value)) // the server has encoded it
		data[key] = base64.StdEncoding.EncodeToString([]byte(redact.Placeholder(string(decoded))))
	}
	annotations := fields.Or[map[string]any](content, nil, "metadata", "annotations")
	for key, value := range annotations {
		if !redact.IsPublicAnnotation(key) {
			annotations[key] = redact.Placeholder(fmt.Sprint(value))
		}
	}
	return content
}

// withStandIns treats a value that a snapshot has replaced like a Secret's: a second render shows where it goes.
func (l *lookups) withStandIns(content map[string]any) map[string]any {
	if !redact.HasStandIn(content) {
		return content
	}
	l.sawSecret, l.sawRedacted = true, true
	if l.hides {
		isReal := func(_, text string) bool { return !redact.IsStandIn(text) }
		content, _ = redact.Placeholders(content, "", isReal).(map[string]any)
	}
	return content
}

// public gives the questions that may be shown. If the render with placeholders did not ask the same question, the
// names in it come from a Secret, and are left out.
func (l *lookups) public(masked *lookups) []model.Question {
	return seq.Map(l.asked, func(question model.Question) model.Question {
		if slices.ContainsFunc(masked.asked, func(same model.Question) bool { return same.Key == question.Key }) {
			return question
		} else if question.Problem != nil {
			question.Problem = &message.Problem{Status: question.Problem.Status, Cause: question.Problem.Cause}
		}
		return model.Question{Key: kube.Key{GroupKind: schema.GroupKind{Kind: redact.Mark}}, Problem: question.Problem}
	})
}

// record asks again, on the record, the questions that are public. The finder has their answers at hand.
func (l *lookups) record(ctx context.Context, public []model.Question) {
	for _, question := range public {
		if question.Kind != redact.Mark {
			kind := question.WithVersion(l.versions[question.GroupKind])
			l.finder.Look(ctx, kind, question.Namespace, question.Name, "")
		}
	}
}

// dice makes the random functions give two renders the same texts, so that those differ only where their inputs do.
type dice map[roll]string

type roll struct {
	function    string
	size, count int
}

func (d dice) load(functions template.FuncMap) {
	counts := map[roll]int{}
	replay := func(name string, size int, fresh func(int) (string, error)) (text string, err error) {
		counts[roll{name, size, 0}]++
		this := roll{name, size, counts[roll{name, size, 0}]}
		if _, isRolled := d[this]; !isRolled {
			d[this], err = fresh(size)
		}
		return d[this], err
	}
	for _, name := range randomFunctions {
		fresh := functions[name].(func(int) (string, error))
		functions[name] = func(size int) (string, error) { return replay(name, size, fresh) }
	}
	functions["uuidv4"] = func() (string, error) {
		return replay("uuidv4", 0, func(int) (string, error) { return string(uuid.NewUUID()), nil })
	}
}
