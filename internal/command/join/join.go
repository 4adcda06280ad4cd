package join

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/command/drift"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// Options change what the reports' own runs were asked.
type Options struct {
	// Gate, if set, judges all findings anew.
	Gate *verdict.Gate
	// Units are those that must be in some share.
	Units model.Selection
}

// CommandOf is that of the first report that can be read.
func CommandOf(reports []Report) api.Command {
	first := seq.First(reports, func(report Report) bool { return report.Result != nil })
	return cmp.Or(first.Result, &api.Result{Command: api.CommandCheck}).Command
}

// Reports gives one result with one plan. It is incomplete, whatever was found, if a report or a unit is missing.
func Reports(reports []Report, options Options) (*api.Result, error) {
	command := CommandOf(reports)
	usable, broken := seq.Split(reports, func(report Report) bool { return report.Result != nil })
	switch other := seq.First(usable, func(report Report) bool { return report.Result.Command != command }); {
	case len(usable) == 0:
		problems := seq.Map(broken, func(report Report) string {
			return report.File + ": " + wording.Say(report.Problem.Reason)
		})
		return nil, errors.New(strings.Join(problems, "\n"))
	case other.Result != nil:
		return nil, fmt.Errorf("%s is from `%s` and %s from `%s`; join the reports of one command",
			usable[0].File, command, other.File, other.Result.Command)
	case command != api.CommandCheck && command != api.CommandDrift:
		if len(reports) > 1 || options.Gate != nil {
			return nil, fmt.Errorf("%s is from `%s`, whose reports can be printed and not joined or judged anew; "+
				"give it alone", usable[0].File, command)
		}
		return usable[0].Result, nil
	}

	joined := &api.Result{
		SchemaVersion: api.SchemaVersion, Command: command,
		Targets: []api.Target{}, Objects: []api.ObjectResult{},
	}
	if !slices.ContainsFunc(usable, options.expects) {
		return nil, errors.New("--unit matches no unit of the reports; " +
			"`ssa-preflight units` lists the names that it can match")
	}
	joined.SafeValues = !slices.ContainsFunc(usable, func(report Report) bool { return !report.Result.SafeValues })
	var runs []*api.Result
	for _, ofOneRun := range seq.Flat(seq.Group(usable, runOf), byClusters) {
		run := options.resultOf(ofOneRun)
		add(joined, run, ofOneRun[0].File)
		runs = append(runs, run)
		joined.SuggestedRules = seq.Unique(append(joined.SuggestedRules, run.SuggestedRules...), strings.Clone)
	}
	for _, report := range broken {
		if len(joined.Targets) == 0 {
			joined.Targets = []api.Target{{Name: report.File}}
		}
		object := api.ObjectResult{Target: joined.Targets[0].Name, File: report.File, Fails: true}
		wording.Settle(&object, report.Problem)
		joined.Objects = append(joined.Objects, object)
	}
	verdict.Join(joined, runs)
	if len(joined.Targets) == 0 {
		joined.Notes = append(joined.Notes, wording.Say(message.NoUnitReported.Reason()))
	}
	if joined.Verdict == api.VerdictIncomplete {
		joined.Notes = append(joined.Notes, mismatches(usable)...)
	}
	joined.Notes = seq.Unique(joined.Notes, strings.Clone)
	joined.Remarks = seq.Unique(joined.Remarks, strings.Clone)
	if joined.Verdict != api.VerdictPass {
		joined.Remarks = nil
	}
	joined.Plan = wording.PlanOf(joined).Steps
	return joined, nil
}

// runOf is equal for the shares of one run, and for copies of one whole report.
func runOf(report Report) string {
	if share := report.Result.Share; share != nil {
		units := seq.Map(share.Units, func(each api.ShareUnit) string { return each.Name })
		inputs := []string{share.Commit, share.FailOn, share.Files, share.Base, share.Settings}
		return fmt.Sprintf("%q %q", inputs, units)
	}
	return fields.JSON(report.Result)
}

// mismatches says in what each share differs from the first, which keeps the two from being joined.
func mismatches(reports []Report) (notes []string) {
	shares := seq.Where(reports, func(report Report) bool { return report.Result.Share != nil })
	for _, other := range shares {
		a, b := shares[0].Result.Share, other.Result.Share
		var differences []string
		if a.Commit != b.Commit || a.Files != b.Files {
			differences = append(differences, "files")
		}
		if a.Base != b.Base {
			differences = append(differences, "bases")
		}
		if a.FailOn != b.FailOn || a.Settings != b.Settings {
			differences = append(differences, "settings")
		}
		if len(differences) > 0 {
			evidence := message.Evidence{Names: []string{shares[0].File, other.File}, Detail: phrase.List(differences)}
			notes = append(notes, wording.Say(message.SharesDiffer.With(evidence)))
		}
	}
	return notes
}

// byClusters separates shares that have the same units and checked them against different clusters.
func byClusters(reports []Report) (runs [][]Report) {
	clustersAgree := func(a, b api.ShareUnit) bool {
		return a.Cluster == b.Cluster || a.Cluster == "" || b.Cluster == ""
	}
	for _, report := range reports {
		share := report.Result.Share
		disagrees := func(other Report) bool {
			return share != nil && !slices.EqualFunc(share.Units, other.Result.Share.Units, clustersAgree)
		}
		fits := func(run []Report) bool { return !slices.ContainsFunc(run, disagrees) }
		if at := slices.IndexFunc(runs, fits); at >= 0 {
			runs[at] = append(runs[at], report)
		} else {
			runs = append(runs, []Report{report})
		}
	}
	return runs
}

// expects is false of a share that has none of the units which must be reported.
func (o Options) expects(report Report) bool {
	share := report.Result.Share
	if share == nil || len(o.Units) == 0 {
		return true
	}
	targets := slices.Concat(report.Result.Targets, share.Removed.Targets)
	return slices.ContainsFunc(share.Units, func(each api.ShareUnit) bool { return o.Units.Has(each.Name) }) ||
		slices.ContainsFunc(targets, func(target api.Target) bool { return o.Units.Has(target.Name) })
}

func (o Options) resultOf(reports []Report) *api.Result {
	result, gate := reports[0].Result, o.Gate
	if share := result.Share; share != nil {
		own, _ := verdict.ParseGate(share.FailOn) // Read refuses a share whose gate does not parse
		shares := seq.Map(reports, func(report Report) *api.Result { return report.Result })
		result = joinShares(shares, o.Units)
		gate = cmp.Or(gate, &own)
	}
	if gate != nil {
		wording.Rejudge(*gate, result)
	}
	return result
}

// add appends a whole run to the joined result. A target name that is already taken gets the run's file as a suffix.
func add(joined, run *api.Result, file string) {
	taken := map[string]bool{}
	for _, target := range joined.Targets {
		taken[target.Name], taken[target.Group()] = true, true
	}
	rename := func(name *string) {
		if taken[*name] {
			*name += " (" + file + ")"
		}
	}
	for _, target := range run.Targets {
		rename(&target.Name)
		rename(&target.Root)
		joined.Targets = append(joined.Targets, target)
	}
	for _, object := range run.Objects {
		rename(&object.Target)
		joined.Objects = append(joined.Objects, object)
	}
	for _, image := range run.Images {
		rename(&image.Target)
		joined.Images = append(joined.Images, image)
	}
	for _, deletion := range run.Deletions {
		rename(&deletion.Target)
		joined.Deletions = append(joined.Deletions, deletion)
	}
	for _, gap := range run.LeftOut {
		rename(&gap.Target)
		joined.LeftOut = append(joined.LeftOut, gap)
	}
	joined.History = joinHistories([]*api.Result{joined, run}, func(*api.Result, api.PastFinding) bool { return true })
	joined.Notes = append(joined.Notes, run.Notes...)
	joined.Remarks = append(joined.Remarks, run.Remarks...)
}

// joinHistories is nil unless the results are scans.
func joinHistories(results []*api.Result, keeps func(*api.Result, api.PastFinding) bool) *api.History {
	scans := seq.Where(results, func(result *api.Result) bool { return result.History != nil })
	if len(scans) == 0 {
		return nil
	}
	findings := seq.Flat(scans, func(scan *api.Result) []api.PastFinding {
		return seq.Where(scan.History.Findings, func(finding api.PastFinding) bool { return keeps(scan, finding) })
	})
	drift.SortHistory(findings)
	return &api.History{Findings: findings}
}
