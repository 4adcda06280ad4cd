package deployer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Object is a manifest about to be deployed.
type Object struct {
	api.Object
	Unit *unit.Unit
	Key  kube.Key
	// Live is nil for a new object, and for one that may not be read.
	Live   *unstructured.Unstructured
	Owners ownership.Entries
}

// Pointer spells a field as a JSON Pointer into the manifest, or else into the live object.
func (o Object) Pointer(path fields.Path) string {
	return cmp.Or(fields.Pointer(o.Manifest.Object, path), fields.Pointer(cmp.Or(o.Live, o.Manifest).Object, path))
}

// Covered reports whether the field is at or beneath one of the JSON Pointers.
func (o Object) Covered(path fields.Path, pointers []string) bool {
	pointer := o.Pointer(path)
	return pointer != "" && slices.ContainsFunc(pointers, func(prefix string) bool {
		return strings.HasPrefix(pointer+"/", strings.TrimSuffix(prefix, "/")+"/")
	})
}

// Mark is a label or an annotation.
type Mark struct{ section, key string }

// Label names a label.
func Label(key string) Mark { return Mark{"labels", key} }

// Annotation names an annotation.
func Annotation(key string) Mark { return Mark{"annotations", key} }

// On reads the mark from an object, which may be nil.
func (m Mark) On(object *unstructured.Unstructured) string {
	value, _ := fields.At(object, fields.Named("metadata", m.section, m.key)).(string)
	return value
}

// Words reads a mark that holds a list, in lower case.
func (m Mark) Words(object *unstructured.Unstructured) []string {
	return strings.FieldsFunc(strings.ToLower(m.On(object)), func(r rune) bool { return r == ',' || r == ' ' })
}

// Treatment is what a deployer does with one object.
type Treatment struct {
	// Skip passes the object over, and Refuse fails on it. Misuse fails on the unit's settings, and so in a drift scan too.
	Skip, Refuse, Misuse *api.Problem
	ServerSide, Force    bool
	// Recreate is set when the old object is deleted first, and RecreateIfImmutable when only a refused update does that.
	Recreate, RecreateIfImmutable bool
	// Replace is set when the whole object is overwritten, so that what the manifest lacks is lost.
	Replace bool
	// Metadata is added to the manifest.
	Metadata map[Mark]string
	// Absorbs lists the owners whose fields the tool makes its own before it applies.
	Absorbs []ownership.Owner
	// Migrates is set when a second apply then takes over from client-side apply, and deletes what only that had set.
	Migrates bool
	// Reverts is a name pattern for owners whose additions the tool removes.
	Reverts string
	// Previous is the manifest that a client-side patch is computed against, if known. FromRecord is set when a release's
	// record has it and not the object's annotation, and KeepsDrift when the patch holds only what changed since.
	Previous               map[string]any
	FromRecord, KeepsDrift bool
	// WrongType explains a value that does not fit the schema.
	WrongType message.Obstacle
}

// Treat works out what the tool does with an object.
func Treat(tool Deployer, object Object) Treatment {
	u, profile := object.Unit, tool.Describe()
	treatment := Treatment{ServerSide: u.ServerSide, Force: u.Force, Metadata: map[Mark]string{}, WrongType: message.WrongType}
	if utiljson.Unmarshal([]byte(Annotation(kube.LastApplied).On(object.Live)), &treatment.Previous) != nil {
		treatment.Previous = nil
	}
	// A mark that the tool has written stays, even where we cannot work out its value.
	for _, mark := range profile.Marks {
		if value := mark.On(object.Live); value != "" && mark.On(object.Manifest) == "" {
			treatment.Metadata[mark] = value
		}
	}
	tool.Treat(object, &treatment)
	if !treatment.ServerSide || profile.Forces {
		treatment.Absorb(u.FieldManager)
	}
	treatment.Force = treatment.Force || !treatment.ServerSide // only an apply can conflict
	return treatment
}

// Absorb adds to Absorbs what the manager wrote by other means than an apply.
func (t *Treatment) Absorb(manager string) {
	t.Absorbs = append(t.Absorbs, ownership.Owner{Manager: manager, Operation: ownership.Update})
}

// Absorbed reports whether the tool takes over the owner's fields as a matter of course.
func (t *Treatment) Absorbed(owner ownership.Owner) bool {
	owner.APIVersion = ""
	return slices.Contains(t.Absorbs, owner)
}

// Body is the manifest as the tool sends it. The manifest itself is untouched.
func (t *Treatment) Body(object Object) map[string]any {
	body := maps.Clone(object.Manifest.Object)
	metadata := cloneSection(body, "metadata")
	delete(metadata, "namespace")
	if object.Key.Namespace != "" {
		metadata["namespace"] = object.Key.Namespace
	}
	for mark, value := range t.Metadata {
		cloneSection(metadata, mark.section)[mark.key] = value
	}
	return body
}

func cloneSection(parent map[string]any, name string) map[string]any {
	section := map[string]any{}
	original, _ := parent[name].(map[string]any)
	maps.Copy(section, original)
	parent[name] = section
	return section
}
