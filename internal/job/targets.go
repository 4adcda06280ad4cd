package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// settingsFor gives the settings of the command line, which lie over those of every target.
func (r Request) settingsFor(paths []string) (settings config.Settings, err error) {
	settings = r.Settings
	settings.Paths = paths
	if settings.ForceConflicts != nil {
		settings.ForceConflicts = new(false) // the flag replaces a standing force with a preview, or with none
	}
	if settings.Substitute, err = pairMap("substitute", "NAME=VALUE", r.Substitute); err != nil {
		return settings, err
	}
	settings.Sources, err = pairMap("source", "FROM=TO", r.Sources)
	return settings, err
}

func chooseTargets(file *config.File, names, paths []string) (chosen []config.Target, err error) {
	switch {
	case len(file.Targets) == 0 && len(names) > 1:
		return nil, errors.New("several --target are given, and the config file has no targets; list them there")
	case len(file.Targets) == 0 && len(names) == 1:
		return []config.Target{{Name: names[0]}}, nil
	case len(file.Targets) == 0, len(names) == 0 && len(paths) > 0:
		return []config.Target{{Name: api.DefaultTarget}}, nil
	case len(names) == 0:
		return file.Targets, nil
	}
	for _, name := range seq.Set(names) {
		target := file.Target(name)
		if target == nil {
			known := seq.Map(file.Targets, func(each config.Target) string { return each.Name })
			return nil, fmt.Errorf("the config file has no target %q; it has %s", name, phrase.List(known))
		}
		chosen = append(chosen, *target)
	}
	return chosen, nil
}

// withClusters leaves out the targets that have no cluster, where the run needs one and has other targets.
func (j *Job) withClusters(chosen []config.Target) []config.Target {
	_, err := j.chooseCluster(config.NoCluster, len(chosen))
	without, with := seq.Split(chosen, func(each config.Target) bool { return each.Cluster == config.NoCluster })
	if !errors.Is(err, errUnmapped) || j.MayStandIn() || len(with) == 0 || len(without) == 0 {
		return chosen
	}
	names := seq.Map(without, func(each config.Target) string { return each.Name })
	j.Notes = append(j.Notes, message.TargetsWithoutCluster.With(message.Evidence{Names: names}))
	return with
}

// addRoot lays the flags over one of the chosen targets, and gives it its base and its cluster.
func (j *Job) addRoot(target config.Target, fromFlags config.Settings, base Base, chosen []config.Target) (err error) {
	settings := target.Over(j.Config.Settings)
	if j.BaseConfig != nil {
		settings = j.trustedSettings(target, settings, fromFlags)
	}
	root := discover.Root{Target: target, File: j.Config, Reading: j.reading, Configured: settings.Units}
	root.Settings = fromFlags.Over(settings)
	root.Flags = discover.FlagValuesOf(fromFlags)
	switch {
	case root.Follows():
	case len(root.Units) > 0:
		return errors.New("--unit is for the units that following finds; leave out --follow=false")
	case len(root.Paths) == 0:
		return errors.New("no paths to check; name a file, a folder, a chart or `-`, or list `paths` in " +
			j.request.configPath())
	}
	if j.BaseConfig != nil && base.Dir != "" {
		root.Base, root.IsBaseUnknown = j.baseRoot(root, fromFlags, base)
	}
	j.Roots = append(j.Roots, root)
	j.Clusters.Targets[target.Cluster], err = j.chooseCluster(target.Cluster, len(chosen))
	// Where no alias is mapped, a flag was forgotten or misspelled, and no sandbox may cover that up.
	isMapped := func(other config.Target) bool { return j.Clusters.Mapped[other.Cluster].Mode != "" }
	isMeant := target.Cluster == config.NoCluster || (root.Base != nil && slices.ContainsFunc(chosen, isMapped))
	if errors.Is(err, errUnmapped) && j.MayStandIn() && isMeant {
		j.Clusters.StandIn(target.Cluster)
		j.Clusters.Targets[target.Cluster], err = j.Clusters.AddressOf(target.Cluster), nil
	}
	return err
}

// targetsBeside are the config file's targets that the run does not check.
func (j *Job) targetsBeside(chosen []config.Target) (others []discover.Root) {
	for _, other := range j.Config.Targets {
		isChosen := slices.ContainsFunc(chosen, func(each config.Target) bool { return each.Name == other.Name })
		if j.AdHoc || !isChosen {
			other.Settings = other.Over(j.Config.Settings)
			others = append(others, discover.Root{Target: other, File: j.Config, Reading: j.reading})
		}
	}
	return others
}
