package analyze

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// writerClues are what the cluster and the change say about whether an owner will write again, whatever it is called.
type writerClues struct {
	// ties show that a program which we do not know is there to set this field.
	ties []message.Reason
	// script names a job that runs the owner's command on the object.
	script string
	// installs is set when the owner made the object for the platform,
	// and claimsAll when it has labelled the object as its own.
	installs, claimsAll bool
	// onlyCreates is set when the owner made the object and is of a kind that never comes back:
	// a restore, or Helm for its crds/.
	onlyCreates bool
	// reports is set when it writes the object's status.
	reports bool
	// followsDeploy is set when it wrote within seconds of the last deploy,
	// and dormant when deploys have long gone on without it.
	followsDeploy, dormant bool
	// siblings counts the unit's other objects in which it holds the same field.
	siblings int
}

const (
	// scriptDelay is so short a time after a deploy that a write within it is a script's, and not a person's.
	scriptDelay = 30 * time.Second
	// settled keeps someone who is trying commands out right now from being taken for a pipeline.
	settled  = time.Hour
	dormancy = 60 * 24 * time.Hour
	// fewestSiblings is how many other objects must show the same owner and field to rule out a coincidence.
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

func cluesToWriter(c *model.Change, conflict model.Conflict) (found writerClues) {
	entry, manager := c.Owners.Find(conflict.Owner), conflict.Manager
	if entry == nil || manager.Custom {
		return found
	}
	if conflict.WitnessIsScript {
		found.script = conflict.Witness.String()
	}
	isAddOn := fields.At(c.Before, addOnMode) == "Reconcile" && entry.Fields().Has(addOnMode)
	wasDeployed := slices.Contains(c.Owners.Managers(), c.Unit.FieldManager)
	found.installs = isAddOn && manager.Class == managedfields.Unknown && !wasDeployed
	found.onlyCreates = onlyCreates(c, entry, manager)
	found.claimsAll = entry.Fields().Has(managedBy)
	found.reports = writesStatus(c, entry.Manager)
	found.followsDeploy, found.dormant = followsDeploy(c, entry), isDormant(c, entry)
	found.siblings = conflict.Siblings
	if manager.Class == managedfields.Unknown {
		found.ties = tiesOf(c, conflict)
	}
	return found
}

func onlyCreates(c *model.Change, entry *managedfields.Entry, manager managedfields.Manager) bool {
	isHelm := strings.HasPrefix(entry.Manager, "helm") && !manager.Reconciles
	installsCRD := isHelm && c.Ref.GroupKind() == kube.CRD && len(known.Trackers(c.Before)) == 0
	isAlone := !slices.ContainsFunc(c.Owners, func(other *managedfields.Entry) bool {
		return other != entry && other.Subresource == ""
	})
	return (installsCRD || restores.MatchString(entry.Manager)) && isAlone && len(c.Before.GetOwnerReferences()) == 0
}

func writesStatus(c *model.Change, manager string) bool {
	return slices.ContainsFunc(c.Owners, func(entry *managedfields.Entry) bool {
		return entry.Manager == manager && entry.Subresource == "status"
	})
}

func followsDeploy(c *model.Change, entry *managedfields.Entry) bool {
	wrote, err := time.Parse(time.RFC3339, entry.Time)
	deployed := lastDeploy(c, entry)
	if err != nil || deployed.IsZero() || wrote.Before(deployed) {
		return false
	}
	return wrote.Sub(deployed) <= scriptDelay && c.StateTime.Sub(wrote) >= settled
}

func isDormant(c *model.Change, entry *managedfields.Entry) bool {
	wrote, err := time.Parse(time.RFC3339, entry.Time)
	return err == nil && lastDeploy(c, entry).Sub(wrote) >= dormancy
}

// lastDeploy is when the deployer last changed the object, or zero.
func lastDeploy(c *model.Change, except *managedfields.Entry) (last time.Time) {
	for _, own := range c.Owners {
		at, err := time.Parse(time.RFC3339, own.Time)
		if err == nil && own != except && own.Manager == c.Unit.FieldManager && at.After(last) {
			last = at
		}
	}
	return last
}

func tiesOf(c *model.Change, conflict model.Conflict) (ties []message.Reason) {
	manager, name, parent := conflict.Owner.Manager, fields.Name(conflict.Path, -1), fields.Name(conflict.Path, -2)
	tie := func(code message.Code, to string, holds bool) {
		if holds {
			ties = append(ties, code.With(message.Evidence{Manager: manager, Name: to, Count: conflict.Siblings}))
		}
	}
	isSize := parent == "requests" || parent == "limits"
	isMetadata := parent == "labels" || parent == "annotations"
	isTunable := conflict.Scales() || isSize
	isUpdate := conflict.Owner.Operation == managedfields.Update
	// A kind's own operator reads its annotations and points at its objects, and still leaves the spec to the author.
	isOwnKind := managedfields.IsNamedIn(manager, c.Ref.Group)
	container, invitation, witness := containerRunning(c, manager), invitationTo(c, conflict), conflict.Witness
	isWitnessOwn := managedfields.IsNamedIn(manager, witness.GroupKind.String())
	isTuner := (conflict.Scales() && tunesReplicas.MatchString(manager)) ||
		(isSize && tunesResources.MatchString(manager))

	tie(message.RunsInside, container, container != "" && (isTunable || isMetadata))
	tie(message.Invited, invitation, invitation != "" && !isOwnKind && (isTunable || isMetadata || name == "image"))
	tie(message.PointedAt, witness.String(), witness.Kind != "" && !isOwnKind && (isTunable || isWitnessOwn))
	tie(message.OwnMark, "", isMetadata && isUpdate && managedfields.IsNamedIn(manager, name))
	tie(message.NamedForField, "", isTuner)
	tie(message.WritesAsStatus, "", conflict.Owner.Subresource == "status")
	tie(message.SizesSiblings, "", conflict.Siblings >= fewestSiblings && isSize && isUpdate)
	return ties
}

// containerRunning names the container whose program, image or own name is the manager's name.
func containerRunning(c *model.Change, manager string) string {
	for _, container := range fields.Or[[]any](c.Sent, nil, "spec", "template", "spec", "containers") {
		var program string
		if command := fields.Or[[]any](container, nil, "command"); len(command) > 0 {
			program, _ = command[0].(string)
		}
		repository, _ := splitImage(fields.Or(container, "", "image"))
		name := fields.Or(container, "", "name")
		if slices.Contains([]string{path.Base(program), path.Base(repository), name}, manager) {
			return c.Sensitive.Name(name)
		}
	}
	return ""
}

// invitationTo finds an annotation or a label by which the manifest addresses the owner.
func invitationTo(c *model.Change, conflict model.Conflict) string {
	annotations, labels := maps.Keys(c.Manifest.GetAnnotations()), maps.Keys(c.Manifest.GetLabels())
	for _, key := range slices.Concat(slices.Sorted(annotations), slices.Sorted(labels)) {
		if key != fields.Name(conflict.Path, -1) && managedfields.IsNamedIn(conflict.Owner.Manager, key) {
			return c.Sensitive.Name(key)
		}
	}
	return ""
}
