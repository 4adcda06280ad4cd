// Package deployers describes what each deploy tool does beyond a plain server-side apply.
package deployers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
)

// Deployer is one row of the table.
type Deployer struct {
	// Name is the value of --deployer, and Title what a sentence calls it.
	Name, Title string
	Manager     string
	// ClientSide is the default mode. Switchable is set when a setting can change it.
	ClientSide, Switchable bool
	// Forces is set for a tool that never fails on ownership.
	Forces bool
	// Releases is set for a tool built on Helm, which keeps a release record.
	Releases bool
	// ForCharts names the row that takes over when the source is a chart.
	ForCharts string
	// Sources limits what the tool can deploy. Empty means anything.
	Sources []Source
	// Substitutes is set for a tool that fills ${VAR} before applying.
	Substitutes bool
	// PrunesLastApplied is set for a tool that follows its apply with a migration that deletes fields.
	PrunesLastApplied bool
	// ForcesAll is set when one force covers the whole deploy and not just a file.
	ForcesAll bool
	// Generates is set when the manifests are the tool's output, so that editing them is pointless.
	Generates bool
	// EnforcesNamespace is set for a tool that refuses objects outside the namespace it was given.
	EnforcesNamespace bool
	// Marks are the labels and annotations by which the tool tracks an object. The first is the telling one.
	Marks []Mark
	// SettingsKind is the kind of the object that configures the tool, if it has one.
	SettingsKind string
	// Unread are the settings in that object that change what is deployed, and that we do not follow.
	Unread []string

	// Treat adjusts the default handling of one object.
	Treat func(run Run, object Subject, treatment *Treatment)
	// Ignores reports whether a setting of the tool leaves the field to others. The caveat explains a near miss.
	Ignores func(run Run, object Subject, field Field) (ignored bool, caveat string)
	// CedeSetting is the tool's own way to leave fields to others. Without one, they leave the manifest.
	CedeSetting func(run Run, object Subject, paths []fields.Path) []Step
	// ForceCommand is the one-time command that takes the fields. A tool that always forces has none.
	ForceCommand func(run Run, object Subject) string
}

// Source is how manifests are produced.
type Source string

// The sources of manifests.
const (
	Plain     Source = ""
	Kustomize Source = "kustomize"
	Chart     Source = "helm"
	Piped     Source = "stdin"
)

// Mark is a label or an annotation.
type Mark struct{ Section, Key string }

const (
	labels      = "labels"
	annotations = "annotations"
)

// On reads the mark from an object, which may be nil.
func (m Mark) On(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	value, _, _ := unstructured.NestedString(object.Object, "metadata", m.Section, m.Key)
	return value
}

// Run is one deploy: a deployer with its settings.
type Run struct {
	*Deployer
	FieldManager string
	ServerSide   bool
	// Force is set when this deploy takes every field, by the tool's nature or by a setting.
	Force bool
	// Namespace is the default for objects that name none.
	Namespace string
	Release   Release
	// Settings is the Argo CD Application or Flux Kustomization, or nil.
	Settings *unstructured.Unstructured
}

// Subject is an object about to be deployed.
type Subject struct {
	Key      kube.Key
	Manifest *unstructured.Unstructured
	// Live is nil for a new object.
	Live   *unstructured.Unstructured
	Source Source
	// File holds the manifest; Root is the chart or kustomization that it came from.
	File, Root string
	// ChartCRD is set for the contents of a chart's crds/ folder.
	ChartCRD bool
}

// Field is a field of a subject, with the managers that own it now.
type Field struct {
	Path   fields.Path
	Owners []string
}

// Step is one thing for the reader to do, with text to paste.
type Step struct{ Text, Language, Code string }

// Verdict is a deployer's reason to pass over or refuse an object.
type Verdict struct{ Cause, Message string }

// Treatment is what a deployer does with one object.
type Treatment struct {
	Skip, Refuse *Verdict
	// Recreate is set when the old object is deleted first, so that its owners do not matter.
	Recreate bool
	// RecreateIfImmutable is set when that happens only where an update is refused.
	RecreateIfImmutable bool
	// Replace is set when the whole object is overwritten, so that what the manifest lacks is lost.
	Replace    bool
	ServerSide bool
	Force      bool
	// Metadata is added to the manifest.
	Metadata map[Mark]string
	// Absorbs lists the owners whose fields the tool makes its own before it applies.
	Absorbs []ownership.Owner
	// Reverts is a name pattern for owners whose additions the tool removes.
	Reverts string
	// Previous is the manifest that a client-side patch is computed against, if known.
	Previous map[string]any
	// KeepsDrift is set when a client-side patch holds only what changed since Previous.
	KeepsDrift bool
}

// Treatment works out what the run does with an object.
func (r Run) Treatment(object Subject) Treatment {
	treatment := Treatment{ServerSide: r.ServerSide, Force: r.Force, Metadata: map[Mark]string{}, Previous: LastApplied(object.Live)}
	// A mark that the tool has written stays, even where we cannot work out its value.
	for _, mark := range r.Marks {
		if value := mark.On(object.Live); value != "" && mark.On(object.Manifest) == "" {
			treatment.Metadata[mark] = value
		}
	}
	if r.Treat != nil {
		r.Treat(r, object, &treatment)
	}
	if !treatment.ServerSide || r.Forces {
		treatment.Absorbs = append(treatment.Absorbs, updateBy(r.FieldManager))
	}
	if !treatment.ServerSide {
		treatment.Force = true // only an apply can conflict
	}
	return treatment
}

func updateBy(manager string) ownership.Owner {
	return ownership.Owner{Manager: manager, Operation: ownership.Update}
}

// Absorbed reports whether the tool takes over the owner's fields as a matter of course.
func (t Treatment) Absorbed(owner ownership.Owner) bool {
	owner.APIVersion = ""
	return slices.Contains(t.Absorbs, owner)
}

// Body is the manifest as the tool sends it. The manifest itself is untouched.
func (t Treatment) Body(object Subject) map[string]any {
	body := maps.Clone(object.Manifest.Object)
	metadata := cloneSection(body, "metadata")
	delete(metadata, "namespace")
	if object.Key.Namespace != "" {
		metadata["namespace"] = object.Key.Namespace
	}
	for mark, value := range t.Metadata {
		cloneSection(metadata, mark.Section)[mark.Key] = value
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

// Find returns the row with the name.
func Find(name string) (*Deployer, error) {
	for _, row := range table {
		if row.Name == name {
			return row, nil
		}
	}
	return nil, fmt.Errorf("there is no deployer %q; choose one of %s", name, strings.Join(Names(), ", "))
}

// Names lists the values of --deployer.
func Names() []string {
	var names []string
	for _, row := range table {
		names = append(names, row.Name)
	}
	return names
}

// ByManager returns the rows that write under the owner's name.
func ByManager(owner ownership.Owner) []*Deployer {
	var rows []*Deployer
	for _, row := range table {
		// `kubectl` by Update is scale or rollout undo, and no deploy.
		if row.Manager == owner.Manager && owner.Subresource == "" && (owner.Operation == ownership.Apply || row.ClientSide || row.Switchable) {
			rows = append(rows, row)
		}
	}
	return rows
}

// Tracker returns the row whose telling mark is on the object and whose manager has written to it.
func Tracker(live *unstructured.Unstructured, entries ownership.Entries) (*Deployer, string) {
	for _, row := range table {
		if len(row.Marks) > 0 && row.Forces && slices.ContainsFunc(entries, func(e *ownership.Entry) bool { return e.Manager == row.Manager }) {
			if value := row.Marks[0].On(live); value != "" {
				return row, value
			}
		}
	}
	return nil, ""
}

// Deploys reports whether the tool can deploy from the source.
func (d *Deployer) Deploys(source Source) bool {
	return len(d.Sources) == 0 || source == Piped || slices.Contains(d.Sources, source)
}
