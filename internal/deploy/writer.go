package deploy

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// writerClues are what the cluster and the change say about whether an owner will write again, whatever it is called.
type writerClues struct {
	// ties show that a program which we do not know is there to set this field.
	ties []message.Reason
	// script names a job that runs the owner's command on the object.
	script string
	// installs is set when the owner made the object for the platform, and claimsAll when it has labelled the object as its own.
	installs, claimsAll bool
	// onlyCreates is set when the owner made the object and is of a kind that never comes back: a restore, or Helm for its crds/.
	onlyCreates bool
	// reports is set when it writes the object's status.
	reports bool
	// followsDeploy is set when it wrote within seconds of the last deploy, and dormant when deploys have long gone on without it.
	followsDeploy, dormant bool
	// siblings counts the unit's other objects in which it holds the same field.
	siblings int
}

const (
	// scriptDelay is too short for a person to have noticed anything to mend.
	scriptDelay = 30 * time.Second
	// settled keeps someone who is trying commands out right now from being taken for a pipeline.
	settled  = time.Hour
	dormancy = 60 * 24 * time.Hour
	// fewestSiblings are more than a coincidence.
	fewestSiblings = 2
)

var (
	addOnMode = fields.Named("metadata", "labels", "addonmanager.kubernetes.io/mode")
	managedBy = fields.Named("metadata", "labels", "app.kubernetes.io/managed-by")
	// These are the words by which programs say what they do.
	restores       = regexp.MustCompile(`(?i)backup|restor|velero`)
	tunesReplicas  = regexp.MustCompile(`(?i)scal|sleep|idle|hibernat|\bhpa\b`)
	tunesResources = regexp.MustCompile(`(?i)scal|siz(e|ing)|optimi[sz]|\bvpa\b`)
)

func cluesToWriter(o *observation, c *conflict) (found writerClues) {
	entry := o.Owners.Find(c.owner)
	if entry == nil || c.manager.Custom {
		return found
	}
	witnessed := seq.First(o.witnesses, func(each witness.Witness) bool { return each.Manager == c.Manager })
	if witnessed.Manager != "" && witnessed.IsScript() {
		found.script = witnessed.By.String()
	}
	found.installs = fields.At(o.Live, addOnMode) == "Reconcile" && entry.Fields().Has(addOnMode) && c.manager.Class == managedfields.Unknown &&
		!slices.Contains(o.Owners.Managers(), o.Unit.FieldManager)
	installsCRD := o.Key.GroupKind == kube.CRD && strings.HasPrefix(c.Manager, "helm") && !c.manager.Reconciles && len(known.Trackers(o.Live)) == 0
	found.onlyCreates = (installsCRD || restores.MatchString(c.Manager)) && len(o.Live.GetOwnerReferences()) == 0 &&
		!slices.ContainsFunc(o.Owners, func(other *managedfields.Entry) bool { return other != entry && other.Subresource == "" })
	found.claimsAll = entry.Fields().Has(managedBy)
	found.reports = slices.ContainsFunc(o.Owners, func(other *managedfields.Entry) bool {
		return other.Manager == c.Manager && other.Subresource == "status"
	})
	found.siblings = o.siblings[claim{c.Field, c.owner}]

	wrote, err := time.Parse(time.RFC3339, entry.Time)
	if deployed := lastDeploy(o, entry); err == nil && !deployed.IsZero() {
		now := cmp.Or(o.change.copy.Time, o.Unit.Now)
		found.followsDeploy = !wrote.Before(deployed) && wrote.Sub(deployed) <= scriptDelay && now.Sub(wrote) >= settled
	}
	found.dormant = isDormant(o, entry)
	if c.manager.Class == managedfields.Unknown {
		found.ties = tiesOf(o, c, witnessed, found.siblings)
	}
	return found
}

func isDormant(o *observation, entry *managedfields.Entry) bool {
	wrote, err := time.Parse(time.RFC3339, entry.Time)
	return err == nil && lastDeploy(o, entry).Sub(wrote) >= dormancy
}

// lastDeploy is when the deployer last changed the object, or zero.
func lastDeploy(o *observation, except *managedfields.Entry) (last time.Time) {
	for _, own := range o.Owners {
		if at, err := time.Parse(time.RFC3339, own.Time); err == nil && own != except && own.Manager == o.Unit.FieldManager && at.After(last) {
			last = at
		}
	}
	return last
}

func tiesOf(o *observation, c *conflict, witnessed witness.Witness, siblings int) (ties []message.Reason) {
	tie := func(holds bool, code message.Code, name string) {
		if holds {
			ties = append(ties, code.With(message.Evidence{Manager: c.Manager, Name: name, Count: siblings}))
		}
	}
	sizes := slices.Contains([]string{"requests", "limits"}, fields.Name(c.path, -2))
	isMark := slices.Contains([]string{"labels", "annotations"}, fields.Name(c.path, -2))
	isTunable := c.scales() || sizes
	// A kind's own operator reads its annotations and points at its objects, and still leaves the spec to the author.
	isOwnKind := managedfields.IsNamedIn(c.Manager, o.Key.Group)
	container, invitation := containerRunning(o.body["spec"], c.Manager), invitationTo(o, c)

	tie(container != "" && (isTunable || isMark), message.RunsInside, container)
	tie(invitation != "" && !isOwnKind && (isTunable || isMark || fields.Name(c.path, -1) == "image"), message.Invited, invitation)
	tie(witnessed.Manager != "" && !isOwnKind && (isTunable || managedfields.IsNamedIn(c.Manager, witnessed.By.GroupKind.String())), message.PointedAt, witnessed.By.String())
	tie(isMark && managedfields.IsNamedIn(c.Manager, fields.Name(c.path, -1)) && c.Operation == managedfields.Update, message.OwnMark, "")
	tie((c.scales() && tunesReplicas.MatchString(c.Manager)) || (sizes && tunesResources.MatchString(c.Manager)), message.NamedForField, "")
	tie(c.Subresource == "status", message.WritesAsStatus, "")
	tie(siblings >= fewestSiblings && sizes && c.Operation == managedfields.Update, message.SizesSiblings, "")
	return ties
}

// containerRunning names the container whose program, image or own name is the manager's name.
func containerRunning(spec any, manager string) string {
	containers := fields.Or[[]any](spec, nil, "template", "spec", "containers")
	return fields.Or(seq.First(containers, func(container any) bool {
		program, _ := seq.First(fields.Or[[]any](container, nil, "command"), func(any) bool { return true }).(string)
		repository, _ := splitImage(fields.Or(container, "", "image"))
		return slices.Contains([]string{path.Base(program), path.Base(repository), fields.Or(container, "", "name")}, manager)
	}), "", "name")
}

// invitationTo finds an annotation or a label by which the manifest addresses the owner.
func invitationTo(o *observation, c *conflict) string {
	keys := slices.Concat(slices.Sorted(maps.Keys(o.Manifest.GetAnnotations())), slices.Sorted(maps.Keys(o.Manifest.GetLabels())))
	return seq.First(keys, func(key string) bool {
		return key != fields.Name(c.path, -1) && managedfields.IsNamedIn(c.Manager, key)
	})
}
