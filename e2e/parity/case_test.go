package parity

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// testCase is one txtar file. docs/development.md describes the format.
type testCase struct {
	comment  string
	settings settings
	// existing are the objects that the cluster has beforehand.
	existing documents
	// before and history are what others write before the base is deployed, and after it.
	before, history []step
	base, head      revision
}

// settings are the file settings.yaml. A deployer ignores those of the others.
type settings struct {
	Deployers []string `json:"deployers"`
	// ClientSideBase makes the head a move to server-side apply, under a deployer that has both kinds.
	ClientSideBase bool `json:"clientSideBase,omitempty"`
	// TakeOwnership and NoHooks are the flags of `helm upgrade`.
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	NoHooks       bool `json:"noHooks,omitempty"`
	// Kustomization, HelmRelease and Application are laid over the spec of that object.
	Kustomization map[string]any `json:"kustomization,omitempty"`
	HelmRelease   map[string]any `json:"helmRelease,omitempty"`
	Application   map[string]any `json:"application,omitempty"`
	// SyncOptions are the Application's, besides the one for its kind of apply.
	SyncOptions []string `json:"syncOptions,omitempty"`
}

// step is one write by someone other than the deployer. Its object may be partial, except for a create.
type step struct {
	Manager string         `json:"manager"`
	Verb    verb           `json:"verb"`
	Object  map[string]any `json:"object"`
}

type verb string

const (
	// verbApply is a forced server-side apply.
	verbApply  verb = "apply"
	verbCreate verb = "create"
	// verbClientSide creates an object as a client-side `kubectl apply` does, with its last-applied annotation.
	verbClientSide verb = "client-side"
	// verbPatch is a strategic merge patch, or a JSON merge patch for a custom resource.
	verbPatch verb = "patch"
	// verbScale and verbStatus patch those subresources.
	verbScale  verb = "scale"
	verbStatus verb = "status"
	verbDelete verb = "delete"
)

// revision is what Git has at one commit.
type revision struct {
	// crds are a chart's folder crds/. Without a chart, they come before the other manifests.
	crds, manifests documents
	isBase          bool
	// mendings counts how often failing objects were dropped from it.
	mendings int
}

func (r revision) all() documents { return slices.Concat(r.crds, r.manifests) }

func (r revision) isEmpty() bool { return len(r.all()) == 0 }

// version is new for each revision, since Flux deploys only a new one.
func (r revision) version() string {
	if r.isBase {
		return "1.0.0"
	}
	return fmt.Sprint("2.0.", r.mendings)
}

func (r revision) only(ids []objectID) revision {
	return r.where(func(d document) bool { return slices.Contains(ids, d.id) })
}

func (r revision) without(ids []objectID) revision {
	r.mendings++
	return r.where(func(d document) bool { return !slices.Contains(ids, d.id) })
}

func (r revision) where(keep func(document) bool) revision {
	r.crds = seq.Where(r.crds, keep)
	r.manifests = seq.Where(r.manifests, keep)
	return r
}

// objectID is "Kind/name". It is unique in a case, because not every deployer's message has the namespace.
type objectID string

func idOf(kind, name string) objectID { return objectID(kind + "/" + name) }

func idOfObject(object *unstructured.Unstructured) objectID {
	return idOf(object.GetKind(), object.GetName())
}

// document is one manifest. The deployer gets its text as the case has it.
type document struct {
	id     objectID
	text   string
	object *unstructured.Unstructured
}

type documents []document

func (d documents) String() string {
	return strings.Join(seq.Map(d, func(each document) string { return each.text }), "---\n")
}

var documentSeparator = regexp.MustCompile(`(?m)^---\n`)

func parseDocuments(text string) (parsed documents, err error) {
	for _, part := range documentSeparator.Split(text, -1) {
		if strings.TrimSpace(part) == "" {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(part), object); err != nil {
			return nil, fmt.Errorf("%w in:\n%s", err, part)
		}
		parsed = append(parsed, document{id: idOfObject(object), text: part, object: object})
	}
	return parsed, nil
}

// caseFile ties a file of the archive to the part of a case that it holds.
type caseFile struct {
	name string
	// part is a *documents, or else a pointer to something that YAML decodes into.
	part    any
	isEmpty bool
}

func (c *testCase) files() []caseFile {
	return []caseFile{
		{"settings.yaml", &c.settings, false},
		{"existing.yaml", &c.existing, len(c.existing) == 0},
		{"before.yaml", &c.before, len(c.before) == 0},
		{"base-crds.yaml", &c.base.crds, len(c.base.crds) == 0},
		{"base.yaml", &c.base.manifests, len(c.base.manifests) == 0},
		{"history.yaml", &c.history, len(c.history) == 0},
		{"head-crds.yaml", &c.head.crds, len(c.head.crds) == 0},
		{"head.yaml", &c.head.manifests, len(c.head.manifests) == 0},
	}
}

func parseCase(text string) (*testCase, error) {
	archive := txtar.Parse([]byte(text))
	c := &testCase{comment: string(archive.Comment), base: revision{isBase: true}}
	for _, file := range archive.Files {
		var err error
		known := seq.First(c.files(), func(each caseFile) bool { return each.name == file.Name })
		switch part := known.part.(type) {
		case nil:
			err = errors.New("a case has no such file")
		case *documents:
			*part, err = parseDocuments(string(file.Data))
		default:
			err = yaml.UnmarshalStrict(file.Data, part)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return c, c.validate()
}

func (c *testCase) validate() error {
	for _, name := range c.settings.Deployers {
		if !slices.ContainsFunc(deployers, func(d deployer) bool { return d.name == name }) {
			return fmt.Errorf("there is no deployer %q", name)
		}
	}
	if len(c.settings.Deployers) == 0 {
		return errors.New("settings.yaml lists no deployers")
	}
	if c.base.all().String() == c.head.all().String() {
		return errors.New("the head is the same as the base, so a check may skip it")
	}
	for _, manifests := range []documents{c.base.all(), c.head.all()} {
		for _, same := range seq.Group(manifests, func(d document) objectID { return d.id }) {
			if len(same) > 1 {
				return fmt.Errorf("%s is there twice; give each object of a kind its own name", same[0].id)
			}
		}
	}
	return nil
}

// String gives the txtar file.
func (c *testCase) String() string {
	archive := &txtar.Archive{Comment: []byte(c.comment)}
	for _, file := range c.files() {
		if file.isEmpty {
			continue
		}
		text := toYAML(file.part)
		if manifests, isDocuments := file.part.(*documents); isDocuments {
			text = manifests.String()
		}
		archive.Files = append(archive.Files, txtar.File{Name: file.name, Data: []byte(text)})
	}
	return string(txtar.Format(archive))
}

// toYAML and fromYAML are for values and texts that this package makes, so an error is a bug in it.
func toYAML(value any) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func fromYAML(text string) (value map[string]any) {
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprint(err, " in: ", text))
	}
	return value
}

// overlay lays one map over another, at every depth, and returns the first.
func overlay(under, over map[string]any) map[string]any {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if !isMap {
			under[key] = value
			continue
		}
		existing, hasMap := under[key].(map[string]any)
		if !hasMap {
			existing = map[string]any{}
		}
		under[key] = overlay(existing, inner)
	}
	return under
}
