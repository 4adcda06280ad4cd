package cli

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/github"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// job is flags and the config file, resolved into what the runner takes.
type job struct {
	*flow.Run
	notes []string
	// remarks are the reasons to look twice at a pass.
	remarks  []string
	progress *progress
	// cache has each file as the run read it.
	cache *render.Cache
}

// ConfigNames lets a config file's errors name the line of a misspelled deployer or gate.
var ConfigNames = config.Validator{
	Deploy: known.Validate,
	FailOn: func(list string) error {
		_, err := verdict.ParseGate(list)
		return err
	},
}

// emptyJob has the config file and the options, and as yet nothing to run on.
func (a *app) emptyJob(f *flags, reading render.Options) (*job, *config.File, error) {
	if f.concurrency < 1 {
		return nil, nil, errors.New("--concurrency must be at least 1")
	}
	configPath := cmp.Or(f.config, config.DefaultPath)
	if err := reading.Confine(configPath); err != nil {
		return nil, nil, err
	}
	file, err := config.Load("", configPath, f.config != "", ConfigNames)
	if err != nil {
		return nil, nil, err
	}
	j := &job{cache: reading.Cache, progress: &progress{enabled: a.terminal.stderr, redraw: rate.Sometimes{Interval: 100 * time.Millisecond}}}
	j.Run = &flow.Run{ChangedOnly: f.changedOnly, Progress: j.progress.count}
	j.Query = model.Query{
		ForcePreview: config.IsSet(f.settings.ForceConflicts), HaltOnError: f.onError == "halt",
		SafeValues: f.showValues == "safe", Now: time.Now(), Guard: &a.guard,
	}
	j.Clusters = &cluster.Pool{Targets: map[string]cluster.Address{}, Mapped: map[string]cluster.Address{}}
	j.Clusters.Options = cluster.Options{
		Concurrency: f.concurrency, MaxStateAge: f.maxStateAge, StartEmbedded: a.startEmbedded,
		Status: j.progress.status, Deployers: known.All{},
		Kind: kind.Options{Image: f.kindImage, InContainer: a.inAction, Announce: a.rememberKindCluster},
	}
	return j, file, nil
}

func (f *flags) gate(file *config.File) (verdict.Gate, error) {
	gate, err := verdict.ParseGate(cmp.Or(f.failOn, strings.Join(file.FailOn, ",")))
	if err != nil {
		return gate, fmt.Errorf("--fail-on: %w", err)
	}
	return gate, nil
}

func (a *app) newJob(f *flags, paths []string, base base) (*job, error) {
	f.settings.Values = splitValues(f.settings.Values)
	reading, configPath := a.reading(f, paths), cmp.Or(f.config, config.DefaultPath)
	j, file, err := a.emptyJob(f, reading)
	if err != nil {
		return nil, err
	}
	fromFlags := f.settings
	fromFlags.Paths = paths
	if fromFlags.ForceConflicts != nil {
		fromFlags.ForceConflicts = new(false) // the flag replaces a standing force with a preview, or with none
	}
	if fromFlags.Substitute, err = pairMap("substitute", "NAME=VALUE", f.substitute); err != nil {
		return nil, err
	}
	if fromFlags.Sources, err = pairMap("source", "FROM=TO", f.sources); err != nil {
		return nil, err
	}
	chosen, err := chooseTargets(file, f.targets, paths)
	listing, listingErr := f.listing(paths)
	if err = cmp.Or(err, listingErr); err != nil {
		return nil, err
	} else if listing.Lister != nil {
		chosen, fromFlags.Follow = []config.Target{{Name: append(f.targets, api.DefaultTarget)[0]}}, new(true)
	}
	trusted := file
	if base.expected {
		trusted = j.readBaseConfig(file, configPath, base)
	}
	if j.Gate, err = f.gate(trusted); err != nil {
		return nil, err
	}
	var cacheDir string
	if j.Following, cacheDir, err = a.following(f, trusted, base, reading); err != nil {
		return nil, err
	}
	for _, pair := range slices.Concat(f.clusterContexts, f.clusterState) {
		alias, _, _ := strings.Cut(pair, "=")
		if j.Clusters.Mapped[alias], err = a.chooseCluster(f, alias, 0); err != nil {
			return nil, err
		}
	}
	reading.Exclude, j.Listing = append(reading.Exclude, cacheDir), listing

	for _, each := range chosen {
		settings := each.Over(file.Settings)
		if j.BaseConfig != nil {
			settings = j.trustedSettings(each, settings, fromFlags)
		}
		root := discover.Root{Target: each, File: file, Reading: reading, Configured: settings.Units}
		root.Settings, root.Flags = fromFlags.Over(settings), discover.FlagValuesOf(fromFlags)
		if len(root.Units) > 0 && !root.Follows() {
			return nil, errors.New("--unit is for the units that following finds; leave out --follow=false")
		} else if len(root.Paths) == 0 && !root.Follows() {
			return nil, errors.New("no paths to check; name a file, a folder, a chart or `-`, or list `paths` in " + configPath)
		}
		if j.BaseConfig != nil && base.dir != "" {
			root.Base = j.baseRoot(root, fromFlags, base)
		}
		if j.Clusters.Targets[each.Cluster], err = a.chooseCluster(f, each.Cluster, len(chosen)); err != nil {
			return nil, err
		}
		j.Roots = append(j.Roots, root)
	}
	j.AdHoc, j.ProtectsOtherTargets = len(f.targets) == 0 && len(paths) > 0, f.edits
	j.Base = base.checkoutFor(j.Roots, reading)
	for _, other := range file.Targets {
		isChosen := slices.ContainsFunc(chosen, func(each config.Target) bool { return each.Name == other.Name })
		other.Settings = other.Over(file.Settings)
		if j.AdHoc || !isChosen {
			j.OtherTargets = append(j.OtherTargets, discover.Root{Target: other, File: file, Reading: reading})
		}
	}
	if j.BaseConfig != nil && len(f.targets) == 0 && len(paths) == 0 && listing.Lister == nil {
		j.remarkOnDroppedTargets(file)
	}
	if f.changedOnly && base.dir == "" {
		j.notes = append(j.notes, "There is no base to compare with, so every object was checked despite `--changed-only`.")
	}
	j.Clusters.Seeds, err = f.readSeeds(reading)
	return j, err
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

// chooseCluster maps a target's alias. An alias that no flag maps is an error, or the file could pick any context.
func (a *app) chooseCluster(f *flags, alias string, targets int) (cluster.Address, error) {
	choice := cluster.Address{Mode: cluster.Mode(f.mode), Credentials: f.credentials, KindName: f.kindName, StateFile: f.state}
	choice.Credentials.NoPlugins, choice.Credentials.Overrides = a.inAction, a.overrides
	contexts, contextErr := pairMap("cluster-context", "ALIAS=CONTEXT", f.clusterContexts)
	states, stateErr := pairMap("cluster-state", "ALIAS=FILE", f.clusterState)
	if err := cmp.Or(contextErr, stateErr); err != nil {
		return choice, err
	}
	direct := targets == 1 && f.credentials.Context+f.state+f.kindName != ""
	switch {
	case states[alias] != "":
		choice.StateFile = states[alias]
		if choice.Mode != cluster.Kind {
			choice.Mode = cluster.Embedded
		}
	case contexts[alias] != "":
		choice.Credentials.Context = contexts[alias]
	case alias != "" && !direct && (f.state != "" || (choice.Mode != cluster.Embedded && choice.Mode != cluster.Kind && len(f.seeds) == 0)):
		return choice, fmt.Errorf("the cluster alias %q is not mapped; pass --cluster-context %s=CONTEXT or --cluster-state %s=FILE", alias, alias, alias)
	}

	loads := choice.StateFile != "" || len(f.seeds) > 0
	switch {
	case choice.KindName != "" && (loads || choice.Mode == cluster.Embedded):
		return choice, errors.New("--kind-name is a cluster that is only read, so it cannot take --state or --seed; leave it out to start a sandbox")
	case choice.KindName != "" && choice.Mode != cluster.Mirror:
		choice.Mode = cluster.Live
	case choice.Mode == "" && loads:
		choice.Mode = cluster.Embedded
	case choice.Mode == "":
		choice.Mode = cluster.Live
	case loads && (choice.Mode == cluster.Live || choice.Mode == cluster.Mirror):
		return choice, fmt.Errorf("--cluster %s takes its state from the cluster, not from --state or --seed; use --cluster embedded or kind", choice.Mode)
	}
	return choice, nil
}

func (f *flags) readSeeds(reading render.Options) (seeds []cluster.Seed, err error) {
	parsed, err := pairs("seed", "MANAGER=PATH", f.seeds)
	reading.Exclude = nil
	for _, pair := range parsed {
		sources, err := render.Load([]string{pair[1]}, reading)
		if err != nil {
			return nil, fmt.Errorf("--seed %s: %w", pair[0], err)
		}
		seeds = append(seeds, cluster.Seed{Manager: pair[0], Path: pair[1], Sources: sources})
	}
	return seeds, err
}

// limited applies --timeout to a job, keeping a moment back for the report. Calling done also clears the progress line.
func (a *app) limited(ctx context.Context, f *flags, j *job) (limited context.Context, done func()) {
	if f.timeout <= 0 {
		return ctx, func() { j.progress.status("") }
	}
	ctx, cancel := context.WithTimeout(ctx, f.timeout-min(f.timeout/20, time.Second))
	release := a.abandonAfter(ctx)
	return ctx, func() { j.progress.status(""); release(); cancel() }
}

func (a *app) run(ctx context.Context, f *flags, j *job) (*api.Result, error) {
	ctx, done := a.limited(ctx, f, j)
	defer done()
	j.Notes, j.Remarks = seq.Map(j.notes, wording.Verbatim), seq.Map(j.remarks, wording.Verbatim)
	j.IdentifyShare = func() (commit, settings string) {
		workingDir, _ := os.Getwd() // without it, the commit is not known
		return github.FindCheckout(workingDir, os.Getenv("GITHUB_WORKSPACE")).SHA, j.settingsDigest(f)
	}
	return j.Check(ctx)
}

// settingsDigest is the same for jobs that differ only in their units and their clusters.
func (j *job) settingsDigest(f *flags) string {
	settings := []any{j.Roots[0].File, j.BaseConfig, f.changedOnly, f.onError, f.seeds, f.helmfile, f.atmos}
	for _, root := range j.Roots {
		root.Units = nil
		settings = append(settings, root.Target)
	}
	encoded, _ := json.Marshal(settings) // they are plain data
	// A value may be a password, so the hash must be too slow to guess it from.
	digest, _ := pbkdf2.Key(sha256.New, string(encoded), []byte("ssa-preflight share"), 200_000, 16)
	return hex.EncodeToString(digest)
}
