package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Root is a target of the config file, with the flags laid over it, as one commit has it.
type Root struct {
	config.Target
	// File has the rules and the managers, and Reading says where the sources are.
	File    *config.File
	Reading render.Options
	// Configured is what the config file selects, which a flag may replace in Units.
	Configured model.Selection
	// Flags are the values that the command line gives, and that no base can vouch for.
	Flags model.FlagValues
	// Base is the same target before the change, or nil.
	Base *Root
	// IsBaseUnknown is set where Base is nil although the target is not new: no commit holds all that it is made from.
	IsBaseUnknown bool
}

// Follows reports whether the units that its objects declare are checked too.
func (r Root) Follows() bool { return r.Follow == nil || *r.Follow }

// SettingsFiles are the canonical paths of its values files, and of its Application or Kustomization.
func (r Root) SettingsFiles() (files []string) {
	add := func(file string) string {
		files = append(files, render.Canonical(r.Reading.Resolve(file)))
		return file
	}
	named := config.Settings{Helm: r.Helm}
	named.MapFiles(add)
	if resource, _ := resourceOf(r.Settings); resource != "" {
		add(resource)
	}
	return files
}

// Fetching lets the root and its base get the charts that are not on disk.
func (r Root) Fetching(ctx context.Context, fetcher *fetch.Fetcher) Root {
	mirrors := &render.Repository{Options: r.Reading, Replacements: r.Sources}
	r.Reading.Fetch = func(wanted render.RemoteChart) (*render.ChartFiles, *message.Problem) {
		return mirrors.FetchChart(ctx, fetcher, wanted)
	}
	r.Reading.FetchText = func(address string) (string, error) { return mirrors.FetchText(ctx, fetcher, address) }
	r.Reading.FetchEntry = func(entry render.RemoteEntry) render.Remote {
		return mirrors.FetchEntry(ctx, fetcher, entry)
	}
	if r.Base != nil {
		r.Base = new(r.Base.Fetching(ctx, fetcher))
	}
	return r
}

// Specs finds the root's units, with no cluster: each chart is one, and all that is not a chart is another.
// The units that only the base has come last.
func (r Root) Specs(query model.Query) ([]model.Spec, error) {
	specs, headErr := r.read(query)
	for index := range specs {
		if r.IsBaseUnknown {
			specs[index].Note(message.BaseNotHeld, message.Evidence{})
		}
	}
	if r.Base == nil || (headErr != nil && !errors.Is(headErr, render.ErrNoManifests)) {
		return specs, headErr
	}
	earlier, err := r.Base.read(query)
	if headErr != nil && slices.ContainsFunc(earlier, deploysAny) { // the change removes the last of them
		r.Reading.MayBeEmpty = true
		specs, headErr = r.read(query)
	}
	if headErr != nil {
		return nil, headErr
	} else if err == nil {
		specs[0].FileUse.InBase = earlier[0].FileUse.Used()
	}
	for index := range specs {
		spec := &specs[index]
		if err != nil {
			spec.Note(message.BaseUnread, message.Evidence{Err: err})
		}
		match := slices.IndexFunc(earlier, func(before model.Spec) bool { return succeeds(spec, before) })
		if match >= 0 {
			spec.Before = &earlier[match]
		}
	}
	for _, before := range seq.Where(earlier, deploysAny) {
		if !slices.ContainsFunc(specs, func(spec model.Spec) bool { return succeeds(&spec, before) }) {
			before.Removal, before.Cluster, before.Rules = model.Unlisted, r.Cluster, r.File.Rules
			name := cmp.Or(before.Release.Name, cmp.Or(before.Chart, &model.Chart{}).Name)
			before.Name = path.Join(r.Name, "removed", name)
			specs = append(specs, before)
		}
	}
	return specs, nil
}

func deploysAny(spec model.Spec) bool { return spec.Chart != nil || len(spec.Objects) > 0 }

// succeeds reports whether a unit is the same as an earlier one. Another release, or a
// move to or from a chart, is not: equal objects may then meet other owners.
func succeeds(spec *model.Spec, before model.Spec) bool {
	if spec.Release.Name != before.Release.Name || (spec.Chart == nil) != (before.Chart == nil) {
		return false
	}
	if spec.Chart == nil {
		return true
	}
	isSameRelease := spec.Release.Name != "" || spec.Chart.Root == before.Chart.Root
	return isSameRelease && spec.Namespace == before.Namespace && spec.Chart.Name == before.Chart.Name
}

func (r Root) read(query model.Query) (specs []model.Spec, err error) {
	spec := specOf(r.Settings)
	spec.Name, spec.Target, spec.Cluster = r.Name, r.Name, r.Cluster
	spec.Query, spec.Rules, spec.Managers = query, r.File.Rules, r.File.Managers
	if err := known.Validate(spec); err != nil {
		return nil, err
	}
	r.Reading.Values, r.Reading.Assignments = r.Values, assignmentsOf(r.Helm)
	r.Reading.Repo, r.Reading.Version = r.Repo, r.ChartVersion
	r.Reading.FlagAssignments = r.Flags.Assignments
	spec.MaskedVariables = r.Flags.Mask(spec.Variables)
	r.Reading.Unrestricted = known.Find(spec.Deployer).Describe().Unrestricted
	r.Reading.Reader = known.ReaderOf(spec.Deployer)
	sources, err := render.Load(r.Paths, r.Reading)
	spec.IsPart = slices.ContainsFunc(r.Paths, func(name string) bool {
		info, err := os.Stat(r.Reading.Resolve(name))
		return name != model.Stdin && (err != nil || !info.IsDir())
	})
	spec.Folders = seq.Map(r.Paths, r.Reading.FromTop)
	switch {
	case err != nil:
		return nil, err
	case len(sources.Charts) > 1 && r.Release != "":
		return nil, fmt.Errorf("the paths hold %d charts and one release name; "+
			"check one chart, or list each as a target in the config file", len(sources.Charts))
	case len(sources.Charts) == 0 && len(r.Values)+assignmentsOf(r.Helm).Count() > 0 && !r.Reading.MayBeEmpty:
		return nil, errors.New("values are given, but the paths hold no chart; pass the folder that has Chart.yaml")
	case len(sources.Objects) > 0 || len(sources.Charts) == 0:
		specs = append(specs, spec)
		specs[0].Objects = sources.Objects
	}
	for _, chart := range sources.Charts {
		// The other manifests may bring a chart's Namespace or CRDs.
		spec.Chart, spec.Related = chart.ForUnit(), sources.Objects
		if len(sources.Objects) > 0 || len(sources.Charts) > 1 {
			spec.Name = path.Join(r.Name, strings.TrimPrefix(chart.Root, "oci://"))
		}
		specs = append(specs, spec)
	}
	specs[0].FileUse = sources.FileUse
	for index, each := range specs {
		specs[index].TakesFlagValues = r.Flags.Feed(each)
	}
	foreign := seq.Pick(sources.FileUse.Unused, func(file model.UnusedFile) (string, bool) {
		return file.File, file.Cause == api.OmittedNotManifest
	})
	if len(foreign) > 0 {
		specs[0].Note(message.PassedOver, message.Evidence{Count: len(foreign), Names: foreign})
	}
	if len(sources.Bases) > 0 {
		specs[0].Note(message.OnlyAsBase, message.Evidence{Names: sources.Bases})
	}
	return specs, nil
}
