package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// pass takes one object through a Store.
type pass struct {
	*Store
	Provenance
	kind     schema.GroupVersionKind
	isSecret bool
	// plain is what the render with placeholders has, and fromSecret the shapes of the paths where it differs.
	plain      sets.Set[place]
	fromSecret sets.Set[string]
	// replaced counts the stand-ins outside the status. smallNumbers are those for numbers, which may be a list's keys.
	replaced     int
	smallNumbers map[string]int64
}

func newPass(store *Store, kind schema.GroupVersionKind, from Provenance) *pass {
	from.HasSecretInput = from.HasSecretInput || from.Masked != nil || from.Words != nil
	p := &pass{
		Store: store, Provenance: from, kind: kind, isSecret: kind.GroupKind() == kube.Secret,
		plain: placesIn(cmp.Or(from.Masked, from.Manifest)), fromSecret: sets.New[string](),
		smallNumbers: map[string]int64{},
	}
	if from.Masked != nil {
		for differing := range placesIn(from.Manifest).Difference(p.plain) {
			p.fromSecret.Insert(differing.shape)
		}
	}
	return p
}

// object copies a live object or a manifest.
func (p *pass) object(content map[string]any) map[string]any {
	stored := maps.Clone(content)
	for _, section := range slices.Sorted(maps.Keys(content)) {
		switch path := fields.Named(section); {
		case section == "apiVersion", section == "kind", section == "metadata":
		case p.isSecret && slices.Contains(secretSections, section):
			if stored[section] = p.secretValues(path, content[section]); stored[section] == nil {
				delete(stored, section)
			}
		case p.kind.GroupKind() == kube.CRD: // it has only a schema, without which no object of its kind loads
		default:
			delete(stored, section)
			stored[p.key(path)] = p.node(content[section], path, section)
		}
	}
	if metadata, isMap := content["metadata"].(map[string]any); isMap {
		stored["metadata"] = p.metadata(metadata)
	}
	return stored
}

func (p *pass) node(node any, path fields.Path, key string) any {
	switch node := node.(type) {
	case map[string]any:
		stored := make(map[string]any, len(node))
		for _, name := range slices.Sorted(maps.Keys(node)) { // so that each run gives the same numbers
			stored[p.key(below(path, name))] = p.node(node[name], below(path, name), keyIn(node, name))
		}
		return stored
	case []any:
		stored := make([]any, len(node))
		for index, item := range node {
			stored[index] = p.node(item, atIndex(path, index), keyOfItem(node, index, key))
		}
		return stored
	}
	return p.scalar(path, key, node)
}

func (p *pass) count(path fields.Path) {
	if fields.Name(path, 0) != "status" {
		p.replaced++
	}
}

// key gives the last step of a path, which is a map's key.
func (p *pass) key(path fields.Path) string {
	if !p.hidesKey(path) {
		return fields.Name(path, -1)
	}
	p.count(path)
	return p.standIn(fields.Name(path, -1))
}

// scalar gives a stand-in the form that the field's type demands.
func (p *pass) scalar(path fields.Path, key string, value any) any {
	if !p.hidesValue(path, key, value) {
		return value
	}
	p.count(path)
	text, isText := value.(string)
	_, isSwitch := value.(bool)
	switch found := kube.TypeAt(p.kind, path); {
	case isSwitch:
		return false
	case !isText:
		number := fmt.Sprint(value)
		p.smallNumbers[number] = cmp.Or(p.smallNumbers[number], int64(len(p.smallNumbers)+1))
		return p.smallNumbers[number]
	case found == quantityType:
		return "1"
	case found == bytesType:
		return base64.StdEncoding.EncodeToString([]byte(p.standIn(text)))
	}
	return p.standIn(text)
}

var secretSections = []string{"data", "stringData"}

// SecretPlaceholder stands for each of a Secret's values. It is JSON because the Docker types demand it, and not empty
// because ssh-auth refuses that.
const SecretPlaceholder = `{"redacted":true}`

// secretValues is nil for a section that is no map.
func (p *pass) secretValues(path fields.Path, section any) any {
	values, isMap := section.(map[string]any)
	if !isMap {
		return nil
	}
	placeholder := SecretPlaceholder
	if fields.Name(path, 0) == "data" {
		placeholder = base64.StdEncoding.EncodeToString([]byte(placeholder))
	}
	stored := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		stored[p.key(below(path, name))] = placeholder
	}
	return stored
}

func (p *pass) metadata(metadata map[string]any) map[string]any {
	stored, path := maps.Clone(metadata), fields.Named("metadata")
	if prefix, has := metadata["generateName"].(string); has && p.hasHiddenName(prefix) {
		delete(stored, "generateName")
	}
	if owners, _ := metadata["ownerReferences"].([]any); len(owners) > 0 {
		stored["ownerReferences"] = seq.Map(owners, p.owner)
	}
	if labels, has := metadata["labels"].(map[string]any); has {
		stored["labels"] = p.marks(below(path, "labels"), labels)
	}
	if annotations, has := metadata["annotations"].(map[string]any); has {
		stored["annotations"] = p.marks(below(path, "annotations"), annotations)
	}
	if entries, _ := metadata["managedFields"].([]any); len(entries) > 0 {
		stored["managedFields"] = seq.Map(entries, p.entry)
	}
	return stored
}

func (p *pass) owner(reference any) any {
	stored, _ := reference.(map[string]any)
	name := fields.Or(stored, "", "name")
	if !p.hiddenNames.Has(name) && (p.words.Explain(name) || !p.guard.HoldsLongSecret(name)) {
		return reference
	}
	stored = maps.Clone(stored)
	stored["name"] = p.standIn(name)
	return stored
}

// marks copies an object's labels or annotations.
func (p *pass) marks(path fields.Path, marks map[string]any) map[string]any {
	stored := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		at := below(path, name)
		text, _ := marks[name].(string)
		switch {
		case p.isSecret && name == kube.LastApplied:
		case p.isSecret && !IsPublicInSecret(at):
			stored[p.key(at)] = Redacted
		case CopiesManifest(at, text) && !p.plain.Has(placeOf(at, text)):
			stored[p.key(at)] = p.copyOfManifest(at, text)
		default:
			stored[p.key(at)] = p.node(marks[name], at, name)
		}
	}
	return stored
}

// copyOfManifest is for an annotation such as last-applied, which must stay a manifest for a client-side apply.
// A copy that is packed, or other JSON, can only be kept or replaced as a whole.
func (p *pass) copyOfManifest(path fields.Path, text string) any {
	var content map[string]any
	before := p.replaced
	isJSON := json.Unmarshal([]byte(text), &content) == nil
	switch {
	case isJSON && content["kind"] == p.kind.Kind:
		if stored := p.object(content); p.replaced > before || !reflect.DeepEqual(stored, content) {
			return fields.JSON(stored)
		}
		return text
	case isJSON && (content["kind"] == kube.Secret.Kind || len(Credentials(content)) > 0), !isJSON && p.replaced > 0:
		p.count(path)
		return p.standIn(text)
	}
	return p.scalar(path, "", text)
}

// entry copies an item of managedFields, which repeats each map's keys and the values that identify a list's items.
func (p *pass) entry(item any) any {
	entry, _ := item.(map[string]any)
	if entry["fieldsV1"] == nil {
		return item
	}
	stored := maps.Clone(entry)
	stored["fieldsV1"] = p.owned(entry["fieldsV1"], nil)
	return stored
}

// owned reads FieldsV1, whose format is at https://pkg.go.dev/k8s.io/apimachinery@v0.34.0/pkg/apis/meta/v1#FieldsV1
func (p *pass) owned(node any, path fields.Path) any {
	steps, isMap := node.(map[string]any)
	// Nothing in a CRD's schema, or in the metadata but its labels and annotations, gets a stand-in.
	inMetadata := fields.Name(path, 0) == "metadata"
	isKept := inMetadata && len(path) == 2 && !slices.Contains(markSections, fields.Name(path, 1))
	isSchema := !inMetadata && len(path) == 1 && p.kind.GroupKind() == kube.CRD
	if !isMap || isKept || isSchema {
		return node
	}
	stored := make(map[string]any, len(steps))
	for _, step := range slices.Sorted(maps.Keys(steps)) {
		form, text, _ := strings.Cut(step, ":")
		spelled, next := step, atIndex(path, 0)
		var identity any
		if form == "f" {
			next = below(path, text)
			spelled = "f:" + p.key(next)
		} else if (form == "k" || form == "v") && json.Unmarshal([]byte(text), &identity) == nil {
			if kept := p.node(identity, next, fields.Name(path, -1)); !reflect.DeepEqual(kept, identity) {
				spelled = form + ":" + fields.JSON(kept)
			}
		}
		stored[spelled] = p.owned(steps[step], next)
	}
	return stored
}

var markSections = []string{"labels", "annotations"}
