package render

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Kustomize may fetch nothing itself. Each address in a kustomization is fetched here, shown to Kustomize in a folder
// beside that kustomization, and replaced by its path there.

const (
	// maxRemotes also ends a remote kustomization that includes itself.
	maxRemotes    = 200
	remotesAtOnce = 8
)

var errNotFetched = errors.New("a remote resource was not fetched")

// mounted is one fetched entry.
type mounted struct {
	*treeDisk
	entry  RemoteEntry
	remote Remote
	// namedIn is the kustomization that has the entry.
	namedIn string
}

// mounts are a build's own files, and those that were fetched for it.
type mounts struct {
	files
	inflater Inflater
	all      []mounted
	// problem is why the last entry, or a chart in one, could not be had.
	problem *message.Problem
}

// around gives the innermost mount that has the path, or nil.
func (m *mounts) around(location string) *mounted {
	for index := len(m.all) - 1; index >= 0; index-- {
		if Within(m.all[index].mount, location) != "" {
			return &m.all[index]
		}
	}
	return nil
}

func (m *mounts) at(location string) files {
	if found := m.around(location); found != nil {
		return found.treeDisk
	}
	return m.files
}

func (m *mounts) IsDir(location string) bool               { return m.at(location).IsDir(location) }
func (m *mounts) Exists(location string) bool              { return m.at(location).Exists(location) }
func (m *mounts) ReadFile(location string) ([]byte, error) { return m.at(location).ReadFile(location) }
func (m *mounts) text(location string) (string, error)     { return m.at(location).text(location) }
func (m *mounts) identity(location string) string          { return m.at(location).identity(location) }

func (m *mounts) CleanedAbs(location string) (filesys.ConfirmedDir, string, error) {
	return m.at(location).CleanedAbs(location)
}

// shown names, for a fetched file, the kustomization that brings it.
func (m *mounts) shown(location string) string {
	if found := m.around(location); found != nil {
		return m.shown(found.namedIn)
	}
	return m.files.shown(location)
}

func (m *mounts) inflate(location string, kustomization *types.Kustomization) (bool, error) {
	changed, err := m.at(location).inflate(location, kustomization)
	if found := m.around(location); found != nil && err != nil {
		m.problem = found.charts[len(found.charts)-1].problem
		return changed, errNotFetched
	}
	return changed, err
}

// mount fetches the addresses of one kustomization, and makes paths of them.
func (m *mounts) mount(file string, addresses []address, fetch func(RemoteEntry) Remote) error {
	if len(m.all)+len(addresses) > maxRemotes {
		return fmt.Errorf("the build has more than the limit of %d remote resources; "+
			"look for one that includes itself", maxRemotes)
	}
	remotes := make([]Remote, len(addresses))
	seq.Parallel(addresses, remotesAtOnce, func(index int, each address) { remotes[index] = fetch(each.RemoteEntry) })
	for index, remote := range remotes {
		folder := fmt.Sprint(".remote-", len(m.all)+1)
		disk := newTreeDisk(filepath.Join(filepath.Dir(file), folder), remote.Tree, m.inflater)
		if remote.Problem != nil {
			disk.tree = NewTree(nil)
		}
		m.all = append(m.all, mounted{disk, addresses[index].RemoteEntry, remote, file})
		if m.problem = remote.Problem; m.problem != nil {
			return errNotFetched
		}
		spelled := addresses[index].spelled
		*spelled = strings.TrimSuffix(*spelled, addresses[index].Address) + "./" + path.Join(folder, remote.Name)
	}
	return nil
}

// address is a RemoteEntry, and the text of the kustomization that ends in it.
type address struct {
	RemoteEntry
	spelled *string
}

// fileAddresses finds the URLs in those fields that can only name a file.
func fileAddresses(k *types.Kustomization) (found []address) {
	add := func(spelled *string) {
		_, afterKey, _ := strings.Cut(*spelled, "=") // a generator's file may follow a key
		if text := seq.First([]string{*spelled, afterKey}, isHTTP); text != "" {
			found = append(found, address{RemoteEntry{Address: text}, spelled})
		}
	}
	lists := [][]string{k.Crds, k.Configurations}
	for _, generator := range k.ConfigMapGenerator {
		lists = append(lists, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		lists = append(lists, generator.FileSources, generator.EnvSources)
	}
	for _, list := range lists {
		for index := range list {
			add(&list[index])
		}
	}
	//nolint:staticcheck // repositories still have these
	merged, listed := k.PatchesStrategicMerge, k.PatchesJson6902
	for index := range merged {
		add((*string)(&merged[index]))
	}
	for _, patches := range [][]types.Patch{k.Patches, listed} {
		for index := range patches {
			add(&patches[index].Path)
		}
	}
	return found
}
