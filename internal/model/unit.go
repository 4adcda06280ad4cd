// Package model describes a unit: a set of objects that a deployer applies and keeps an inventory of,
// such as one kubectl apply or one Helm release.
package model

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Query is what a run asks of every unit. preflight.Options describes most fields.
type Query struct {
	Drift, ForcePreview, HaltOnError, SafeValues bool
	// IsCommitted is set when the manifests are made from the repository's committed files alone.
	IsCommitted bool
	// Audit is set when the manifests are the cluster's own records.
	Audit bool
	Now   time.Time
	// Guard learns every unit's Secrets and values.
	Guard *redact.Guard
}

// Command is the question that the run answers.
func (q Query) Command() api.Command {
	if q.Drift {
		return api.CommandDrift
	} else if q.Audit {
		return api.CommandAudit
	}
	return api.CommandCheck
}

// Spec is what the user says about a unit. What it leaves empty is resolved when the unit is made.
type Spec struct {
	Query
	// Target is the config file's name for the root, which the units of its paths share. Cluster is an alias.
	Name, Target, Cluster  string
	Deployer, FieldManager string
	// Context is what a command calls the cluster, if that is known.
	Context string
	// Namespace is for objects that name none. EnforceNamespace is set when the deployer is given it.
	Namespace        string
	EnforceNamespace bool
	// CreateNamespace is nil for the deployer's default.
	CreateNamespace *bool
	// Install, if set, replaces Apply for a release that is new.
	Apply   ApplySettings
	Install *ApplySettings
	Release Release
	Helm    HelmFlags
	// SetPolicy is set for an ApplicationSet.
	SetPolicy SetPolicy
	// Storage is the namespace of the release's record, where that is known to be set apart from Namespace.
	Storage string
	// Resource is the deployer's own object, such as an Application, with the settings by which it applies the objects.
	Resource  *unstructured.Unstructured
	Variables map[string]string
	// MaskedVariables has a placeholder for each of the Variables that is a credential from the command line.
	MaskedVariables map[string]string
	Rules           []api.Rule
	Managers        Managers

	// Rendering has the objects to check. Chart, if set, gives it when the unit is made.
	Rendering
	Chart *Chart
	// Related are the change's other manifests. They are not checked, but may be what the objects rest on.
	Related []Object
	Notes   []message.Reason
	// FileUse covers all the paths of a root, and is set on its first unit.
	FileUse FileUse
	// Before is the same unit in the base, or nil.
	Before     *Spec
	Comparison Comparison
	// TakesFlagValues is set when flags give it values. The base is rendered with the same flags, although its own
	// pipeline may have had others. So it cannot show that anything is unchanged.
	TakesFlagValues bool
	// Origin is set for a unit that following has found, or starts from.
	Origin *Origin
	// IsPart is set when the paths name single files, which may be only some of the unit's.
	IsPart bool
	// Account is the user name of the service account as which the unit is deployed, or empty.
	Account string
	// Folders are the paths, from the top of the repository. One outside it is empty.
	Folders []string
	// Removal is set on a unit that only the base has.
	Removal Removal
}

// Removal is how a unit has left Git.
type Removal int

// The ways to leave.
const (
	// FromParent is for one that another unit deployed, whose deployer decides what becomes of it.
	FromParent Removal = iota + 1
	// ByHand is for one whose own object a person applied.
	ByHand
	// Unlisted is for one that no path or list names any more, and Retired for one that its list says to uninstall.
	Unlisted
	Retired
)

// SetPolicy is the ApplicationSet controller's own policy on updating and deleting Applications.
type SetPolicy struct {
	// Default is for a set that asks for none. With IsBinding, it is for all.
	Default             string
	IsBinding, IsUnread bool
}

// HelmFlags are those of `helm upgrade` that its Release does not have.
type HelmFlags struct {
	Reuse             Reuse
	NoHooks, SkipCRDs bool
	// InstallSkipsSchema and UpgradeSkipsSchema turn off the validation of values in one phase.
	InstallSkipsSchema, UpgradeSkipsSchema bool
	// Kustomized is set by a tool that gives Helm a post-renderer for every release.
	Kustomized Kustomized
	// Replaces is --force-replace.
	Replaces bool
	// ForceCommand, if set, is how the tool that runs Helm forces the release once.
	ForceCommand string
}

// MaySkipSchema is for a render that does not know its phase, and so must not fail on what either phase takes.
func (f HelmFlags) MaySkipSchema() bool { return f.InstallSkipsSchema || f.UpgradeSkipsSchema }

// Reuse is what an upgrade does with the last revision's values, by the name of Helm's flag. Empty is Helm's default.
type Reuse string

// The ways to reuse values.
const (
	Reset          Reuse = "reset-values"
	ReuseAll       Reuse = "reuse-values"
	ResetThenReuse Reuse = "reset-then-reuse-values"
)

// Unit is a Spec that is resolved and rendered. Once package discover has made it, nothing changes it.
type Unit struct {
	Spec
	// From is the Spec as it was before it was drafted with no cluster.
	From *Spec
	// Force is set when the deploy takes every field, by the tool's nature or by a setting.
	ServerSide, Force bool
	// ManagerGiven is set when the FieldManager is the user's word, and not the deployer's usual one.
	ManagerGiven bool
	Installed    Installed
	// HasSecretInput is set when the unit has or had a secret input. What the deployer last wrote may then have a
	// Secret's value, in any form, wherever today's manifests put it.
	HasSecretInput bool
	// RenderedChart is the Chart with any values that the deploy reuses, and Installation how it was rendered.
	RenderedChart *Chart
	Installation  Installation
	// Base is Before, made into a unit. It is nil without one, or if it could not be made.
	Base *Unit
	// Unapplied is what changes the deploy, and was not taken into account, such as a lookup with no answer.
	Unapplied []message.Omission
	// Untouched says, for each of the Objects, whether the base has it exactly as it is.
	Untouched []bool
	// Redefined are the CRDs among Related that another unit is about to change.
	Redefined map[*unstructured.Unstructured]bool
	// TooLate are the Namespaces and CRDs that its objects need, and that only come with units which wait for it.
	TooLate []Object
}

// Installed is a release as the cluster has it. It is zero under a deployer that keeps none.
type Installed struct {
	Name, Namespace string
	// WasClientSide is the apply method of the last revision, and Manifests its objects, if its record was read.
	Exists, WasClientSide bool
	Manifests             map[kube.Key]*unstructured.Unstructured
}

// Secrecy is what decides which values of one of the unit's objects may be printed, as far as the unit itself knows.
func (u *Unit) Secrecy(object Object) redact.Origin {
	return redact.Origin{
		Manifest: object.Manifest, Masked: object.Masked, HasSecretInput: u.HasSecretInput, Guard: u.Guard,
		OnlySafe: u.SafeValues, IsCommitted: u.IsCommitted && !u.TakesFlagValues && !u.LooksUp,
	}
}

// Note adds a note while the unit is being made.
func (s *Spec) Note(code message.Code, evidence message.Evidence) {
	s.Notes = append(slices.Clip(s.Notes), code.With(evidence))
}

// Leave adds to Unapplied while the unit is being made.
func (u *Unit) Leave(gap message.Omission) { u.Unapplied = append(u.Unapplied, u.Placed(gap)) }

// Placed makes an omission one about the whole unit.
func (u *Unit) Placed(gap message.Omission) message.Omission {
	if u.IsDeclared() {
		gap = u.Origin.Placed(gap)
	} else if u.Chart != nil {
		gap.File = u.Chart.Source().File
	}
	gap.Target = u.Name
	return gap
}

// Place is the source to show for a problem of the unit as a whole.
func (u *Unit) Place() api.Source {
	switch {
	case u.IsDeclared():
		return api.Source{File: u.Origin.Unit.File, Line: u.Origin.Unit.Line}
	case u.Chart != nil:
		return u.Chart.Source()
	case u.Release.Name != "":
		return api.Source{File: "<release " + u.Release.Name + ">"}
	}
	return api.Source{File: "<" + u.Name + ">"}
}

// AssumeRelease names a chart's release while the unit is being made, unless it has a name.
func (s *Spec) AssumeRelease(name string) {
	if s.Chart != nil && s.Release.Name == "" {
		s.Release.Name = name
		s.Note(message.AssumedRelease, message.Evidence{Name: name})
	}
}

// Installation is how the chart is installed, as far as that is known with no request.
// The default namespace may be empty, for unknown.
func (s *Spec) Installation(defaultNamespace string) Installation {
	return Installation{Release: cmp.Or(s.Release.Name, s.Chart.Name), Namespace: cmp.Or(s.Namespace, defaultNamespace)}
}

// Narrow gives the same deploy with only some objects to check, and their positions in Objects.
// The other objects move to Related, where they serve as evidence.
func (u *Unit) Narrow(keep func(index int) bool) (narrowed *Unit, positions []int) {
	narrowed = new(*u)
	narrowed.Objects, narrowed.Untouched, narrowed.Related, narrowed.HaltOnError = nil, nil, nil, false
	for index, object := range u.Objects {
		if keep(index) {
			narrowed.Objects = append(narrowed.Objects, object)
			narrowed.Untouched = append(narrowed.Untouched, u.Untouched[index])
			positions = append(positions, index)
		} else {
			narrowed.Related = append(narrowed.Related, object)
		}
	}
	narrowed.Related = append(narrowed.Related, u.Related...)
	return narrowed, positions
}

// Rule returns the first rule in force that fits, and its number from 1, or else 0. With no owner, any manager fits.
func (u *Unit) Rule(action api.Action, key kube.Key, path fields.Path, owner ...string) (api.Rule, int) {
	for index, rule := range u.Rules {
		if rule.Action != action || rule.Expired(u.Now) || !rule.Selects(key.Kind, key.Namespace, key.Name) {
			continue
		}
		coversField := rule.Field == "" || fields.Covered(path, rule.Field)
		if coversField && (owner == nil || fields.MatchName(rule.Manager, owner[0])) {
			return rule, index + 1
		}
	}
	return api.Rule{}, 0
}

// Foundations picks from the candidates the Namespaces and CRDs that the objects use.
func (u *Unit) Foundations(objects, candidates []Object) []*unstructured.Unstructured {
	namespaces, kinds := map[string]bool{}, map[schema.GroupKind]bool{}
	for _, manifest := range Manifests(objects) {
		key := kube.KeyIn(manifest, u.Namespace)
		namespaces[key.Namespace], kinds[key.GroupKind] = true, true
	}
	return slices.DeleteFunc(Manifests(candidates), func(manifest *unstructured.Unstructured) bool {
		key := kube.KeyOf(manifest)
		return !kube.DefinesAny(manifest, kinds) && (key.GroupKind != kube.Namespace || !namespaces[key.Name])
	})
}
