package diff

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Subject is what a change means for other objects' Pods. It is not for printing. Most objects have neither part.
type Subject struct {
	// Workload is the object as the deploy leaves it.
	Workload *Workload
	Edit     *ConfigEdit
}

// ConfigEdit is a change of the data of a ConfigMap or a Secret.
type ConfigEdit struct {
	kube.Key
	keys                               []string
	isEarlier                          bool
	isIgnoredByReloader, matchesSearch bool
}

func (d comparison) isRefused() bool {
	return d.Status == api.StatusRejected || (d.Failure != nil && d.Failure.Cause == api.CauseForceRefused)
}

func (d comparison) subject() (subject Subject) {
	if d.isRefused() {
		return subject
	}
	subject.Workload = WorkloadOf(d.Key(), d.to)
	if w := subject.Workload; w != nil {
		// Pods that only start with this deploy have the new values.
		w.isIdle = w.isIdle || d.from == nil || fields.Equal(fields.At(d.from, fields.Replicas), int64(0))
	}

	edits := seq.Where(d.differences, func(each fields.Difference) bool {
		return fields.Name(each.Path, 0) == "data" || fields.Name(each.Path, 0) == "binaryData"
	})
	if kube.IsConfig(d.Ref.GroupKind()) && len(edits) > 0 && d.from.GetName() == d.to.GetName() {
		subject.Edit = &ConfigEdit{
			Key:       d.Key(),
			keys:      seq.Map(edits, func(each fields.Difference) string { return fields.Name(each.Path, 1) }),
			isEarlier: len(seq.Where(edits, d.isEarlier)) == len(edits),

			isIgnoredByReloader: saysTrue(d.to, "ignore"), matchesSearch: saysTrue(d.to, "match"),
		}
	}
	return subject
}

// ownRestart is what a workload's own change does to its Pods. It is false if that does not concern them.
func (d comparison) ownRestart(w *Workload) (restart finding.Restart, isAffected bool) {
	if w == nil || w.isIdle {
		return restart, false
	}
	if d.Recreated {
		return Recreation(w.Key), true
	}
	restart = finding.Restart{Workload: w.Key, Restarts: true}
	causes := seq.Where(d.differences, func(each fields.Difference) bool {
		return fields.HasPrefix(each.Path, template)
	})
	if len(causes) == 0 {
		return restart, false
	}
	earlier, own := seq.Split(causes, d.isEarlier)
	if restart.Earlier = len(own) == 0; restart.Earlier {
		own = earlier
	}
	if w.holdsBack != "" {
		restart.Restarts, restart.Reason = false, w.holdsBack.Reason()
		return restart, true
	}

	noise, telling := seq.Split(own, func(each fields.Difference) bool { return d.noiseClass(each) != "" })
	evidence := message.Evidence{
		Might:  len(telling) == 0,
		Unseen: fields.Or(d.to.Object, "", "spec", "strategy", "type") == "Recreate",
	}
	if evidence.Might {
		telling = noise
	}
	evidence.Names = seq.Set(seq.Map(telling, d.partOfTemplate))
	restart.Reason = message.TemplateChanges.With(evidence)
	return restart, true
}

// Recreation is the restart of a workload that the deploy deletes and creates again.
func Recreation(workload kube.Key) finding.Restart {
	return finding.Restart{Workload: workload, Restarts: true, Reason: message.WorkloadRecreated.Reason()}
}

// podRestart is ownRestart for a Pod that Git states itself. Little but its images can change in place.
func (d comparison) podRestart(images []finding.Image) (restart finding.Restart, isAffected bool) {
	if d.from == nil || d.isRefused() {
		return restart, false
	} else if d.Recreated {
		return Recreation(d.Key()), true
	}
	isEarlier := !slices.ContainsFunc(images, func(image finding.Image) bool { return !image.Earlier })
	restart = finding.Restart{Workload: d.Key(), Restarts: true, Earlier: isEarlier}
	restart.Reason = message.ContainerRestarts.Reason()
	return restart, len(images) > 0
}

// partOfTemplate names a field of a Pod template by what a reader knows: `image`, `env`, `volumes`, or a label.
func (d comparison) partOfTemplate(each fields.Difference) string {
	path := each.Path
	depth := len(template) + 2
	switch fields.Name(path, depth-1) {
	case "labels", "annotations":
		depth++
	case "containers", "initContainers":
		container := path[:min(len(path), depth+1)]
		if fields.Has(d.from.Object, container) && fields.Has(d.to.Object, container) {
			depth += 2
		}
	}
	return d.Sensitive.Field(path[:min(len(path), depth)]).Label()
}

// Users are the workloads of one namespace, by the names of the ConfigMaps and Secrets that they refer to.
type Users struct {
	byName map[string][]*Workload
	// annotated are those that Reloader may restart for an object to which they do not refer.
	annotated []*Workload
}

// UsersAmong indexes the workloads.
func UsersAmong(workloads []*Workload) Users {
	users := Users{byName: map[string][]*Workload{}}
	for _, w := range workloads {
		for _, each := range w.uses {
			users.byName[each.name] = append(users.byName[each.name], w)
		}
		if w.reloader.namesAny() {
			users.annotated = append(users.annotated, w)
		}
	}
	return users
}

// Restarts says what an edit does to the Pods of the workloads in its namespace.
// rolling are those that restart anyway, for a change of their own.
func (e *ConfigEdit) Restarts(users Users, rolling map[kube.Key]bool) []finding.Restart {
	name := message.Evidence{Name: e.String()}
	workloads := seq.Unique(slices.Concat(users.byName[e.Name], users.annotated), func(w *Workload) kube.Key {
		return w.Key
	})
	return seq.Pick(workloads, func(w *Workload) (finding.Restart, bool) {
		uses := seq.Where(w.uses, func(each use) bool { return each.kind == e.Kind && each.name == e.Name })
		stale := seq.Where(uses, func(each use) bool {
			isEdited := func(key string) bool { return slices.Contains(e.keys, key) }
			return each.keys == nil || slices.ContainsFunc(each.keys, isEdited)
		})
		restart := finding.Restart{Workload: w.Key, Earlier: e.isEarlier}
		switch {
		case w.isIdle || rolling[w.Key]:
			return restart, false
		case w.reloader.reloads(e, len(uses) > 0):
			restart.Restarts = w.holdsBack == ""
			restart.Reason = cmp.Or(w.holdsBack, message.ReloaderRestarts).With(name)
		case slices.ContainsFunc(stale, func(each use) bool { return !each.isRefreshed }):
			restart.Reason = message.KeepsOldValues.With(name)
		case len(stale) > 0:
			restart.Reason = message.OnlyFilesRefreshed.With(name)
		}
		return restart, restart.Reason.Code != ""
	})
}
