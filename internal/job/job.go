package job

import (
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/kind"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Job is a run that is ready to start.
type Job struct {
	*flow.Run
	// Config is the change's own config file. It is empty if there is none.
	Config *config.File
	// Cache has each file as the run read it.
	Cache *render.Cache

	request Request
	host    Host
	reading render.Options
}

// ConfigNames lets a config file's errors name the line of a misspelled deployer or gate.
var ConfigNames = config.Validator{
	Deploy: known.Validate,
	FailOn: func(list string) error {
		_, err := verdict.ParseGate(list)
		return err
	},
}

// ForManifests makes the job of a command that renders the paths, or with none what the config file lists.
func ForManifests(request Request, host Host, paths []string, base Base) (*Job, error) {
	request.Settings.Values = splitValues(request.Settings.Values)
	j, err := newJob(request, host, paths)
	if err != nil {
		return nil, err
	}
	fromFlags, err := request.settingsFor(paths)
	if err != nil {
		return nil, err
	}
	chosen, err := chooseTargets(j.Config, request.Targets, paths)
	if err != nil {
		return nil, err
	}
	listing, err := request.listing(paths)
	if err != nil {
		return nil, err
	}
	if listing.Lister != nil {
		chosen = []config.Target{{Name: append(request.Targets, api.DefaultTarget)[0]}}
		fromFlags.Follow = new(true)
	}

	j.HasBase, j.LacksSandbox = base.Dir != "", host.LacksSandbox
	trusted := j.Config
	if base.Expected {
		trusted = j.readBaseConfig(base)
	}
	j.addOwnRules()
	if j.Gate, err = request.gate(trusted); err != nil {
		return nil, err
	}
	if err := j.prepareFollowing(trusted, base, listing); err != nil {
		return nil, err
	}
	if err := j.mapClusters(); err != nil {
		return nil, err
	}
	chosen = j.withClusters(chosen)
	for _, target := range chosen {
		if err := j.addRoot(target, fromFlags, base, chosen); err != nil {
			return nil, err
		}
	}

	j.AdHoc = len(request.Targets) == 0 && len(paths) > 0
	j.ProtectsOtherTargets = request.Edits
	j.Base = base.checkoutFor(j.Roots, j.reading)
	j.OtherTargets = j.targetsBeside(chosen)
	isWholeConfig := len(request.Targets) == 0 && len(paths) == 0 && listing.Lister == nil
	if j.BaseConfig != nil && isWholeConfig {
		j.remarkOnDroppedTargets()
	}
	if request.ChangedOnly && base.Dir == "" {
		j.Notes = append(j.Notes, message.ChangedOnlyLacksBase.Reason())
	}
	j.Clusters.Seeds, err = request.ReadSeeds(j.reading)
	return j, err
}

// ForCluster makes the job of a command that goes by what one cluster holds, and has no manifests.
func ForCluster(request Request, host Host) (*Job, error) {
	j, err := newJob(request, host, nil)
	if err != nil {
		return nil, err
	}
	if j.Gate, err = request.gate(j.Config); err != nil {
		return nil, err
	}
	j.Clusters.Targets[""], err = j.chooseCluster("", 1)
	return j, err
}

// newJob has the config file and the options, and as yet nothing to run on.
func newJob(request Request, host Host, paths []string) (*Job, error) {
	if request.Concurrency < 1 {
		return nil, errors.New("--concurrency must be at least 1")
	}
	reading := Reading(request, host, paths)
	file, err := request.loadConfig(reading)
	if err != nil {
		return nil, err
	}
	j := &Job{Config: file, Cache: reading.Cache, request: request, host: host, reading: reading}
	j.Run = &flow.Run{ChangedOnly: request.ChangedOnly, Progress: host.Progress, IdentifyShare: j.identifyShare}
	j.Query = model.Query{
		ForcePreview: config.IsSet(request.Settings.ForceConflicts),
		HaltOnError:  request.OnError == "halt",
		SafeValues:   request.ShowValues == "safe",
		Now:          time.Now(),
		Guard:        host.Guard,
	}
	j.Clusters = &cluster.Pool{Targets: map[string]cluster.Address{}, Mapped: map[string]cluster.Address{}}
	j.Clusters.Options = cluster.Options{
		Concurrency: request.Concurrency, MaxStateAge: request.MaxStateAge,
		StartEmbedded: host.StartEmbedded, Status: host.Status, Deployers: known.All{},
		Kind: kind.Options{Image: request.KindImage, InContainer: host.InAction, Announce: host.AnnounceKind},
	}
	return j, nil
}

func (r Request) configPath() string { return cmp.Or(r.Config, config.DefaultPath) }

func (r Request) loadConfig(reading render.Options) (*config.File, error) {
	if r.NoConfig {
		return &config.File{}, nil
	}
	if r.ConfigText != "" {
		return config.Parse(r.ConfigText, ConfigNames)
	}
	if err := reading.Confine(r.configPath()); err != nil {
		return nil, err
	}
	return config.Load("", r.configPath(), r.Config != "", ConfigNames)
}

// addOwnRules must follow the comparison with the base's config file, since no commit has these rules.
func (j *Job) addOwnRules() {
	j.Config.Rules = append(j.Config.Rules, j.request.Rules...)
	j.Config.Managers = append(j.Config.Managers, j.request.Managers...)
}

func (r Request) gate(file *config.File) (verdict.Gate, error) {
	gate, err := verdict.ParseGate(cmp.Or(r.FailOn, strings.Join(file.FailOn, ",")))
	if err != nil {
		return gate, fmt.Errorf("--fail-on: %w", err)
	}
	return gate, nil
}

// identifyShare gives the commit, and a digest that is the same for jobs that differ only in units and clusters.
func (j *Job) identifyShare() (commit, digest string) {
	r := j.request
	settings := []any{j.Config, j.BaseConfig, r.ChangedOnly, r.OnError, r.Seeds, r.Helmfile, r.Atmos}
	for _, root := range j.Roots {
		root.Units = nil
		settings = append(settings, root.Target)
	}
	encoded, _ := json.Marshal(settings) // they are plain data
	// A value may be a password, so the hash must be too slow to guess it from.
	key, _ := pbkdf2.Key(sha256.New, string(encoded), []byte("ssa-preflight share"), 200_000, 16)
	return j.host.Commit(), hex.EncodeToString(key)
}
