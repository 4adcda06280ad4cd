package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// mapClusters resolves each alias that a flag maps, for the units that following may find on it.
func (j *Job) mapClusters() (err error) {
	for _, pair := range slices.Concat(j.request.ClusterContexts, j.request.ClusterState) {
		alias, _, _ := strings.Cut(pair, "=")
		if j.Clusters.Mapped[alias], err = j.chooseCluster(alias, 0); err != nil {
			return err
		}
	}
	return nil
}

var errUnmapped = errors.New("is not mapped")

// chooseCluster maps a target's alias. An alias that no flag maps is an error, or the file could pick any context.
func (j *Job) chooseCluster(alias string, targets int) (cluster.Address, error) {
	r := j.request
	choice := cluster.Address{
		Mode: cluster.Mode(r.Mode), Credentials: r.Credentials, KindName: r.KindName, StateFile: r.State,
	}
	choice.Credentials.NoPlugins, choice.Credentials.Overrides = j.host.InAction, j.host.Overrides
	contexts, contextErr := pairMap("cluster-context", "ALIAS=CONTEXT", r.ClusterContexts)
	states, stateErr := pairMap("cluster-state", "ALIAS=FILE", r.ClusterState)
	if err := cmp.Or(contextErr, stateErr); err != nil {
		return choice, err
	}

	namesCluster := r.Credentials.Context+r.State+r.KindName != "" || r.Credentials.Config != nil
	isMeant := targets == 1 && namesCluster
	isSandbox := choice.Mode == cluster.Embedded || choice.Mode == cluster.Kind || len(r.Seeds) > 0
	needsMapping := r.State != "" || !isSandbox
	switch {
	case states[alias] != "":
		choice.StateFile = states[alias]
		if choice.Mode != cluster.Kind {
			choice.Mode = cluster.Embedded
		}
	case contexts[alias] != "":
		choice.Credentials.Context = contexts[alias]
	case alias != "" && !isMeant && needsMapping:
		return choice, fmt.Errorf("the cluster alias %[1]q %[2]w; "+
			"pass --cluster-context %[1]s=CONTEXT or --cluster-state %[1]s=FILE", alias, errUnmapped)
	}
	return withMode(choice, choice.StateFile != "" || len(r.Seeds) > 0)
}

// withMode fills in the default mode, and refuses one that cannot load the given state.
func withMode(choice cluster.Address, loadsState bool) (cluster.Address, error) {
	switch {
	case choice.KindName != "" && (loadsState || choice.Mode == cluster.Embedded):
		return choice, errors.New("--kind-name is a cluster that is only read, so it cannot take --state or --seed; " +
			"leave it out to start a sandbox")
	case choice.KindName != "" && choice.Mode == cluster.Kind:
		choice.Mode = cluster.Live
	case choice.Mode == "" && loadsState:
		choice.Mode = cluster.Embedded
	case choice.Mode == "":
		choice.Mode, choice.FollowsRights = cluster.Live, true
	case loadsState && (choice.Mode == cluster.Live || choice.Mode == cluster.Mirror):
		return choice, fmt.Errorf("--cluster %s takes its state from the cluster, not from --state or --seed; "+
			"use --cluster embedded or kind", choice.Mode)
	}
	return choice, nil
}

// ReadSeeds renders the manifests of --seed.
func (r Request) ReadSeeds(reading render.Options) (seeds []cluster.Seed, err error) {
	parsed, err := pairs("seed", "MANAGER=PATH", r.Seeds)
	reading.Exclude = nil
	for _, pair := range parsed {
		manager, path := pair[0], pair[1]
		sources, err := render.Load([]string{path}, reading)
		if err != nil {
			return nil, fmt.Errorf("--seed %s: %w", manager, err)
		}
		seeds = append(seeds, cluster.Seed{Manager: manager, Path: path, Sources: sources})
	}
	return seeds, err
}
