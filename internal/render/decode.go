package render

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// decoded is a document with its value, or with the reason that it has none.
type decoded struct {
	yamledit.Document
	value any
	err   *yamledit.Error
	// pastLimit is set when the error is that its aliases add too much.
	pastLimit bool
}

// Cache remembers the files of one run. Their objects are shared, so nothing may modify one.
type Cache struct {
	// files are the documents by their file's text, and texts each text as it was first read, by canonical path.
	files, texts sync.Map
	// builds are the builds of trees, by their top kustomization.
	builds sync.Map
	// answers are those of Once.
	answers     sync.Map
	aliasGrowth atomic.Int64
}

// Once computes an answer for a question once in a run: a base asks nearly all that its head does.
// The question holds all that the answer depends on, and has a type that only its asker uses.
func Once[Question comparable, Answer any](c *Cache, question Question, compute func() Answer) Answer {
	first, _ := c.answers.LoadOrStore(question, sync.OnceValue(compute))
	return first.(func() Answer)()
}

// Read gives the text that a manifest file had when the run read it. It is false if the run did not, or saw two.
func (c *Cache) Read(path string) (text string, known bool) {
	stored, _ := c.texts.Load(Canonical(path))
	text, known = stored.(string)
	return text, known
}

// Remember records that the run has read the file with this text.
func (c *Cache) Remember(path, text string) { c.remember(Canonical(path), text) }

func (c *Cache) remember(path, text string) {
	if earlier, _ := c.texts.LoadOrStore(path, text); earlier != text {
		c.texts.Store(path, nil)
	}
}

func (c *Cache) decode(text string) ([]decoded, error) {
	first, _ := c.files.LoadOrStore(text, sync.OnceValues(func() ([]decoded, error) {
		if yamledit.Entries(text) > yamledit.MaxEntries {
			return nil, yamledit.ErrTooManyEntries
		} else if estimateObjects(text) > maxObjects {
			return nil, errTooManyObjects
		}
		return decodeAll(text, false, &c.aliasGrowth)
	}))
	return first.(func() ([]decoded, error))()
}

// decodeAll adds to aliasGrowth what the text's aliases would add, and decodes nothing if that passes the limit.
func decodeAll(text string, lastKeyWins bool, aliasGrowth *atomic.Int64) ([]decoded, error) {
	split := yamledit.Split(text)
	if len(split) > maxObjects {
		return nil, errTooManyObjects
	}
	documents, workers := make([]decoded, len(split)), min(runtime.GOMAXPROCS(0), len(split)/64)
	var grows atomic.Bool
	tooMuch := func() bool { return grows.Load() && aliasGrowth.Load() > maxAliasGrowth }
	seq.Parallel(split, workers, func(index int, each yamledit.Document) {
		if tooMuch() {
			return
		}
		each.LastKeyWins = lastKeyWins
		growth, err := each.MeasureAliases()
		if growth > 0 {
			grows.Store(true)
			aliasGrowth.Add(int64(growth))
		}
		documents[index] = decoded{Document: each, err: err, pastLimit: err != nil}
	})
	if tooMuch() {
		return nil, errTooManyAliases
	}
	seq.Parallel(documents, workers, func(index int, each decoded) {
		if each.err == nil {
			documents[index].value, documents[index].err = each.Decode()
			kube.Compact(documents[index].value)
		}
	})
	return slices.DeleteFunc(documents, func(d decoded) bool { return d.value == nil && d.err == nil }), nil
}

var (
	manifestKey = regexp.MustCompile(`(?m)^[ \t-]{0,2}(apiVersion|kind) *:|"(apiVersion|kind)" *:`)
	// toolConfig matches the files that look like objects and are never sent to a server.
	toolConfig = regexp.MustCompile(`^(v1 Config|(skaffold|kind\.x-k8s\.io|k3d\.io|eksctl\.io|backstage\.io|` +
		`kpt\.dev|kubeadm\.k8s\.io|audit\.k8s\.io|[\w.]+\.config\.k8s\.io)/.*)$`)
)

// resemblesManifest is false for what is plainly something else, such as a workflow or a values file.
func (d decoded) resemblesManifest() bool {
	if d.err != nil {
		return manifestKey.MatchString(strings.ReplaceAll(d.Text, "\x00", "")) // NULs: UTF-16 without its mark
	}
	if items, isList := d.value.([]any); isList && len(items) > 0 {
		return decoded{value: items[0]}.resemblesManifest()
	}
	content, _ := d.value.(map[string]any)
	stated := map[string]bool{}
	for key := range content {
		stated[strings.ToLower(key)] = true
	}
	body := stated["metadata"] || stated["spec"] || stated["data"] || stated["stringdata"]
	hasVersion, hasKind := stated["apiversion"], stated["kind"]
	resembles := (hasVersion && hasKind) ||
		((hasVersion || hasKind) && body) ||
		(stated["metadata"] && stated["spec"])
	return resembles && !toolConfig.MatchString(fmt.Sprint(content["apiVersion"], " ", content["kind"]))
}

// Documents gives a file's objects, and its faults, for a deployer that takes the last of a repeated key.
func (o Options) Documents(file Written) []model.Object {
	source := api.Source{File: file.Shown}
	documents, err := o.Cache.decode(file.Text)
	if err != nil {
		return []model.Object{{Source: source, Problem: message.NotRead.With(message.Evidence{Err: err})}}
	}
	return seq.Flat(documents, func(each decoded) []model.Object {
		if each.err != nil && !each.pastLimit {
			each.LastKeyWins = true
			each.value, each.err = each.Decode()
		}
		return each.objects(source)
	})
}

// IsForeign reports whether a file's text is plainly something else than manifests, such as another tool's settings.
func (o Options) IsForeign(text string) bool {
	documents, err := o.Cache.decode(text)
	return err == nil && len(documents) > 0 && !slices.ContainsFunc(documents, decoded.resemblesManifest)
}

// FirstProblem says where the first object that has a problem is written, and what it is.
func FirstProblem(objects []model.Object) error {
	first := seq.First(objects, func(object model.Object) bool { return object.Problem != nil })
	if first.Problem != nil {
		return fmt.Errorf("%s:%d: %w", first.Source.File, first.Source.Line, first.Problem.Err())
	}
	return nil
}

// Decode reads the objects of one text, and fails on the first document that is not an object.
// Set lastKeyWins for what Helm renders, where a repeated key is no error.
func Decode(name, text string, lastKeyWins bool) (manifests []*unstructured.Unstructured, err error) {
	documents, err := decodeAll(text, lastKeyWins, &atomic.Int64{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, each := range documents {
		// Positions cost a second parse, which a large dump should pay only for an error.
		objects := ObjectsIn(each.value, api.Source{})
		if FirstProblem(objects) != nil {
			return nil, FirstProblem(each.objects(api.Source{File: name}))
		}
		manifests = append(manifests, model.Manifests(objects)...)
	}
	return manifests, nil
}
