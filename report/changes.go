package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/imagename"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// This file arranges what a deploy changes, for every format. Like changes share a row.

// changes are the rows of one part of a deploy: what this change does, or what was there to deploy before it.
type changes struct {
	marks    []remark
	versions []version
	// restarts are the workloads that restart, and stale those that keep running with what is now old.
	restarts, stale []remark
	diffs, noise    []diffGroup
	added, deleted  []whole
	// hooks are those that run, and operated the custom resources whose images change.
	hooks, operated subjects
	// updated are the objects that change in more than noise, and noisy those that change only in that.
	updated, noisy subjects
}

// subject is an object, with the cluster or the target that it is in if the result has several.
type subject struct{ title, place string }

type subjects []subject

// remark is a sentence about some objects.
type remark struct {
	of      subjects
	mark    api.MarkCode
	message string
}

// version is a row of the table of images and charts.
type version struct {
	name, before, after string
	isChart             bool
	of                  subjects
}

// whole is a new or a deleted object.
type whole struct {
	of   subjects
	body map[string]any
	note string
}

// changesOf gives this change's own part, or with earlier the rest. Only a check has either.
func changesOf(result *api.Result, earlier bool) (c changes) {
	if result.Command != api.CommandCheck {
		return c
	}
	places := placesIn(result)
	var own, noise []objectDiff
	for _, object := range result.Objects {
		it := subject{object.Title(), places[object.Target]}
		diff := seq.Where(object.Diff, func(each api.FieldDiff) bool {
			return each.Earlier == earlier && each.NoiseClass != api.NoiseDefault
		})
		folded, telling := seq.Split(diff, func(each api.FieldDiff) bool { return each.Noise })
		own, noise = append(own, objectDiff{it, undisputed(object, telling)}), append(noise, objectDiff{it, folded})
		switch {
		case len(telling) > 0, !earlier && isUpdatedUnseen(object):
			c.updated = append(c.updated, it)
		case len(folded) > 0:
			c.noisy = append(c.noisy, it)
		case object.Body != nil && object.Earlier == earlier:
			c.added = append(c.added, whole{of: subjects{it}, body: object.Body})
		}
		if !earlier {
			c.addMarks(it, object.Marks)
			c.addHook(it, object)
		}
	}
	c.addVersions(result, places, earlier)
	c.addRestarts(result, places, earlier)
	c.operated = operated(result, places, earlier)
	c.diffs, c.noise = groupDiffs(withoutImages(own, result.Images)), groupDiffs(noise)
	if !earlier {
		c.addDeletions(result, places)
	}
	c.marks, c.added, c.deleted = joinRemarks(c.marks), joinWholes(c.added), joinWholes(c.deleted)
	slices.SortStableFunc(c.marks, func(a, b remark) int {
		return slices.Index(markOrder, a.mark) - slices.Index(markOrder, b.mark)
	})
	return c
}

// undisputed drops the fields of conflicts, whose findings have the two values already.
func undisputed(object api.ObjectResult, diff []api.FieldDiff) []api.FieldDiff {
	disputed := map[string]bool{}
	for _, conflict := range object.Conflicts {
		disputed[conflict.Field] = conflict.Effect != api.EffectHandled
	}
	// A finding shows only the start of a long value.
	return seq.Where(diff, func(each api.FieldDiff) bool { return !disputed[each.Field] || len(linesOf(each)) > 2 })
}

// isUpdatedUnseen is true of an object that changes, in a report from a release that had no diff.
func isUpdatedUnseen(object api.ObjectResult) bool {
	return object.Status == api.StatusConfigured && len(object.Diff) == 0 && !object.Untouched && !object.Inexact
}

func (c *changes) isEmpty() bool {
	return len(c.marks)+len(c.versions)+len(c.restarts)+len(c.updated)+len(c.noisy)+len(c.added)+len(c.deleted) == 0
}

// ChangedObjects counts the objects that the change adds, updates or deletes.
func ChangedObjects(result *api.Result) int {
	c := changesOf(result, false)
	return len(c.updated) + len(c.noisy) + len(subjectsOf(c.added)) + len(subjectsOf(c.deleted))
}

func subjectsOf(wholes []whole) subjects {
	return seq.Flat(wholes, func(each whole) []subject { return each.of })
}

func (c *changes) addMarks(it subject, marks []api.Mark) {
	for _, mark := range marks {
		c.marks = append(c.marks, remark{subjects{it}, mark.Code, mark.Message})
	}
}

// addHook notes a hook that runs something. Those that only serve it, such as its role, are no news.
func (c *changes) addHook(it subject, object api.ObjectResult) {
	if object.Hook && object.Status == api.StatusCreated && (object.Kind == "Job" || object.Kind == "Pod") {
		c.hooks = append(c.hooks, it)
	}
}

func (c *changes) addDeletions(result *api.Result, places map[string]string) {
	isDeleted := func(d api.Deletion) bool { return d.Fate == api.FateDeleted }
	for _, d := range seq.Where(deletionsOf(result, false), isDeleted) {
		it := subject{d.Title(), places[d.Target]}
		c.addMarks(it, d.Marks)
		if !isReplaced(result, d) {
			c.deleted = append(c.deleted, whole{of: subjects{it}, body: d.Body, note: reasonOf(d)})
		}
	}
}

// isReplaced is true of a generated ConfigMap or Secret whose successor's diff already tells of it.
func isReplaced(result *api.Result, d api.Deletion) bool {
	if len(d.Hazards) > 0 || (d.Kind != "ConfigMap" && d.Kind != "Secret") {
		return false
	}
	return slices.ContainsFunc(result.Objects, func(object api.ObjectResult) bool {
		return object.Replaces == d.Name && object.Kind == d.Kind && object.Target == d.Target
	})
}

func (c *changes) addVersions(result *api.Result, places map[string]string, earlier bool) {
	var rows []version
	for _, target := range seq.Where(result.Targets, func(api.Target) bool { return !earlier }) {
		for _, chart := range target.Charts {
			it := subject{titleOfUnit(target), places[target.Name]}
			rows = append(rows, version{chart.Name, chart.Before, chart.After, true, subjects{it}})
			if chart.Major {
				message := fmt.Sprintf("The chart %s goes from %s to %s.",
					escape.Code(chart.Name), escape.Code(chart.Before), escape.Code(chart.After))
				c.marks = append(c.marks, remark{subjects{it}, api.MarkMajorVersion, message})
			}
		}
	}
	for _, image := range seq.Where(result.Images, func(image api.Image) bool { return image.Earlier == earlier }) {
		row := versionOf(image)
		row.of = subjects{{image.Title(), places[image.Target]}}
		rows = append(rows, row)
	}
	alike := seq.Group(rows, func(row version) string {
		return fmt.Sprint(row.isChart, row.name, row.before, " ", row.after)
	})
	c.versions = seq.Map(alike, func(rows []version) version {
		rows[0].of = seq.Flat(rows, func(row version) []subject { return row.of })
		return rows[0]
	})
}

func titleOfUnit(target api.Target) string {
	if unit := target.Unit; unit != nil {
		return api.ObjectResult{Kind: unit.Kind, Namespace: unit.Namespace, Name: unit.Name}.Title()
	} else if target.Release != "" {
		return "release " + target.Release
	}
	return target.Name
}

// versionOf shows only the parts of two images that differ. A digest is shown only where the tags do not.
func versionOf(image api.Image) version {
	before, after := imagename.Parse(image.Before), imagename.Parse(image.After)
	row := version{name: cmp.Or(after.Repository, before.Repository)}
	text := func(name imagename.Name) string {
		if name.Repository == "" {
			return ""
		}
		shown := name.Tag
		if name.Digest != "" && (name.Tag == "" || before.Tag == after.Tag) {
			_, hash, _ := strings.Cut(name.Digest, ":")
			shown += "@" + phrase.Shorten(hash, 13)
		}
		shown = cmp.Or(shown, "latest")
		if name.Repository != row.name {
			return name.Repository + ":" + shown
		}
		return shown
	}
	row.before, row.after = text(before), text(after)
	return row
}

func (c *changes) addRestarts(result *api.Result, places map[string]string, earlier bool) {
	restarting := map[subject]bool{}
	for _, object := range result.Objects {
		for _, restart := range object.Restarts {
			it := subject{restart.Title(), places[object.Target]}
			restarting[it] = restarting[it] || restart.Restarts
			each := remark{of: subjects{it}, message: restart.Reason}
			switch {
			case restart.Earlier != earlier:
			case restart.Restarts:
				c.restarts = append(c.restarts, each)
			default:
				c.stale = append(c.stale, each)
			}
		}
	}
	c.restarts = joinRemarks(c.restarts)
	c.stale = joinRemarks(seq.Where(c.stale, func(each remark) bool { return !restarting[each.of[0]] }))
}

// operated are the objects from which an operator makes workloads, as far as a new image shows that.
func operated(result *api.Result, places map[string]string, earlier bool) subjects {
	bumped := map[[2]string]bool{}
	for _, image := range result.Images {
		if image.Before != "" && image.After != "" && image.Earlier == earlier {
			bumped[[2]string{image.Target, image.Title()}] = true
		}
	}
	return seq.Pick(result.Objects, func(object api.ObjectResult) (subject, bool) {
		isBumped := len(bumped) > 0 && bumped[[2]string{object.Target, object.Title()}]
		return subject{object.Title(), places[object.Target]}, isBumped && isForOperator(object)
	})
}

const operatorDecides = "An image changes, and an operator decides what follows."

func (c *changes) restarted() subjects {
	return seq.Flat(c.restarts, func(each remark) []subject { return each.of })
}

func joinRemarks(remarks []remark) []remark {
	alike := seq.Group(remarks, func(each remark) string { return string(each.mark) + each.message })
	return seq.Map(alike, func(same []remark) remark {
		same[0].of = seq.Flat(same, func(each remark) []subject { return each.of })
		return same[0]
	})
}

// joinWholes makes one row of an object that several clusters get, or lose, in the same form.
func joinWholes(wholes []whole) []whole {
	byTitle := seq.Group(wholes, func(each whole) string { return each.of[0].title })
	return seq.Flat(byTitle, func(namesakes []whole) []whole {
		if len(namesakes) == 1 {
			return namesakes
		}
		alike := seq.Group(namesakes, func(each whole) string { return fields.JSON(each.body) })
		return seq.Map(alike, func(same []whole) whole { return whole{subjectsOf(same), same[0].body, same[0].note} })
	})
}

func (s subjects) titles() []string {
	titles := seq.Map(s, func(each subject) string { return phrase.Shorten(each.title, 200) })
	return seq.Unique(titles, strings.Clone)
}

// count takes an object that is in several clusters for one.
func (s subjects) count() int { return len(s.titles()) }

// String names the objects, with backticks: "`Deployment a` and `Deployment b` in `staging` and `production`".
func (s subjects) String() string {
	byPlace := seq.Group(s, func(each subject) string { return each.place })
	alike := seq.Group(byPlace, func(inOne []subject) string { return strings.Join(subjects(inOne).titles(), "\n") })
	if len(alike) > phrase.LongestList {
		return fmt.Sprintf("%s in %d places", phrase.Codes(s.titles()), len(byPlace))
	}
	return strings.Join(seq.Map(alike, func(same [][]subject) string {
		text := phrase.Codes(subjects(same[0]).titles())
		if places := seq.Map(same, func(inOne []subject) string { return inOne[0].place }); places[0] != "" {
			text += " in " + phrase.Codes(places)
		}
		return text
	}), "; ")
}

var (
	markOrder = []api.MarkCode{
		api.MarkScaleToZero, api.MarkPrivilege, api.MarkHostAccess, api.MarkNetworkPolicy,
		api.MarkMajorVersion, api.MarkWiderRBAC,
	}
	// markTitles fit after "with".
	markTitles = map[api.MarkCode]string{
		api.MarkMajorVersion:  "a new major version",
		api.MarkScaleToZero:   "a scale to zero",
		api.MarkPrivilege:     "new privileges",
		api.MarkHostAccess:    "new access to the host",
		api.MarkWiderRBAC:     "wider RBAC rights",
		api.MarkNetworkPolicy: "a removed network policy",
	}
)

func (r remark) markTitle() string { return cmp.Or(markTitles[r.mark], string(r.mark)) }

// noRestart says that nothing restarts, as far as that is known. It is empty if something does.
func (c *changes) noRestart(result *api.Result) string {
	if len(c.operated) > 0 {
		return ""
	}
	var kinds []string
	isUnsure := false
	restarts := func(each api.Restart) bool { return each.Restarts }
	matters := func(each api.FieldDiff) bool { return !each.Noise }
	for _, object := range result.Objects {
		if object.Rollout || slices.ContainsFunc(object.Restarts, restarts) {
			return ""
		}
		isUnsure = isUnsure || isRefused(object) || isUpdatedUnseen(object) ||
			(object.Status == api.StatusUnchecked && !object.Untouched)
		if isForOperator(object) && slices.ContainsFunc(object.Diff, matters) {
			kinds = append(kinds, object.Kind)
		}
	}
	isUnseen := func(omission api.Omission) bool { return omission.Changed }
	text := "Nothing restarts"
	if isUnsure || slices.ContainsFunc(result.LeftOut, isUnseen) {
		text = "Nothing is known to restart"
	}
	if len(kinds) > 0 {
		text += ", unless a controller restarts something for the changed " + phrase.Codes(seq.Set(kinds))
	}
	return text + "."
}

// isForOperator is true of a custom resource, but for those of Flux and Argo CD, whose objects are followed.
func isForOperator(object api.ObjectResult) bool {
	group, _, _ := strings.Cut(object.APIVersion, "/")
	isFollowed := strings.HasSuffix(group, ".fluxcd.io") || group == "argoproj.io"
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !isFollowed
}
