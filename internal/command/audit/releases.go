package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// recordReaders bounds the records that are unpacked at once. Each holds a whole chart.
const recordReaders = 8

func releaseKey(namespace, name string) kube.Key {
	return kube.Key{GroupKind: outline.Release, Namespace: namespace, Name: name}
}

// addReleases makes a unit of each release, and gives back the sightings that none accounts for.
func (i *Inventory) addReleases(ctx context.Context, sightings []sighting) []sighting {
	marked := map[kube.Key][]sighting{}
	for _, seen := range sightings {
		marked[seen.release] = append(marked[seen.release], seen)
	}
	members, settled := map[kube.Key]bool{}, map[kube.Key]bool{}
	for _, release := range i.readReleases(ctx, sightings, settled) {
		id := releaseKey(cmp.Or(release.TargetNamespace, release.Namespace), release.Name)
		if !i.covers(id.Namespace) || settled[id] {
			continue
		}
		settled[id] = true
		for _, manifest := range slices.Concat(release.Manifests, latestOf(release).Manifests) {
			// The manifest's kind may be namespaced or cluster-scoped, so both keys count.
			members[kube.KeyIn(manifest, id.Namespace)] = true
			members[kube.Key{GroupKind: kube.KeyOf(manifest).GroupKind, Name: manifest.GetName()}] = true
		}
		i.addRelease(release, id, seq.Set(seq.Flat(marked[id], func(seen sighting) []string { return seen.managers })))
	}

	var missing []string
	for _, seen := range seq.Unique(sightings, func(seen sighting) kube.Key { return seen.release }) {
		switch id := seen.release; {
		case id.Name == "" || settled[id]:
		case !i.covers(id.Namespace):
			gap := message.ReleaseElsewhere.With(message.Evidence{Namespace: id.Namespace})
			i.leaveOut(gap, id.Kind, id.Namespace, id.Name)
		case i.connection.Live == nil:
			i.leaveUnchecked(id.Kind, id.Namespace, id.Name, message.RecordNotInState.Problem())
		default:
			missing = append(missing, id.Namespace+"/"+id.Name)
		}
	}
	if len(missing) > 0 {
		i.Notes = append(i.Notes, message.RecordMissing.With(message.Evidence{Names: missing}))
	}
	return slices.DeleteFunc(sightings, func(seen sighting) bool {
		isReleasedElsewhere := seen.release.Name != "" && !i.covers(seen.release.Namespace)
		// An export that kubectl applied here still has the labels and annotations of the release that it came from.
		return members[seen.key] || (isReleasedElsewhere && seen.manifest == nil)
	})
}

// readReleases reads each release record that was seen, or that an object's labels and annotations point to.
// A record that cannot be read is settled as unchecked.
func (i *Inventory) readReleases(ctx context.Context, sightings []sighting, settled map[kube.Key]bool) []state.Release {
	places := seq.Flat(sightings, func(seen sighting) []kube.Key {
		if seen.holds != "" {
			return []kube.Key{releaseKey(seen.key.Namespace, seen.holds)}
		} else if seen.release.Name == "" || !i.covers(seen.release.Namespace) {
			return nil
		}
		return []kube.Key{releaseKey(cmp.Or(seen.storage, seen.release.Namespace), seen.release.Name)}
	})
	if saved := i.connection.Saved(); saved != nil {
		places = seq.Map(saved.Releases, func(release state.Release) kube.Key {
			return releaseKey(release.Namespace, release.Name)
		})
	}
	places = seq.Unique(places, func(place kube.Key) kube.Key { return place })
	records := make([]*model.ReleaseRecord, len(places))
	seq.Parallel(places, recordReaders, func(index int, place kube.Key) {
		records[index] = i.connection.Release(ctx, place.Namespace, place.Name)
	})
	var releases []state.Release
	for index, place := range places {
		switch record := records[index]; {
		case record == nil:
			problem := message.RecordNotUnderstood.With(message.Evidence{Namespace: place.Namespace, Name: place.Name})
			if ctx.Err() != nil {
				problem = apiserver.Explain(ctx, ctx.Err())
			}
			home := cmp.Or(i.Namespace, place.Namespace)
			settled[releaseKey(home, place.Name)] = true
			i.leaveUnchecked(place.Kind, home, place.Name, problem)
		case record.Revision > 0:
			release := state.Release{Namespace: place.Namespace, Name: place.Name, ReleaseRecord: *record}
			releases = append(releases, release)
		}
	}
	return releases
}

// latestOf is the revision that Git most likely has, also where that failed.
func latestOf(release state.Release) *model.ReleaseRecord {
	return cmp.Or(release.Latest, &release.ReleaseRecord)
}

// addRelease takes a release that is server-side already too, since its next upgrade can fail just the same.
func (i *Inventory) addRelease(release state.Release, id kube.Key, managers []string) {
	profile, latest := known.Installer(managers).Describe(), latestOf(release)
	i.settings.Guard.LearnValues([]any{release.Values, latest.Values})
	isUpgrade := func(event string) bool { return strings.HasSuffix(event, "-upgrade") }
	hooks := seq.Where(latest.Hooks, func(hook *unstructured.Unstructured) bool {
		return slices.ContainsFunc(profile.Hook.Words(hook), isUpgrade)
	})
	manifests := slices.Concat(latest.Manifests, hooks)
	if release.LastFailed || len(hooks) > 0 {
		release.Audited = manifests
	}
	source := api.Source{Renderer: api.RendererHelm, Root: "CHART", Fetched: true}
	u := i.newUnit(profile.Name, id.Namespace, manifests, source)
	if release.LastFailed {
		u.Note(message.LastUpgradeFailed, message.Evidence{Name: id.Name, Count: release.Revision})
	}
	u.Name = id.Kind + "/" + id.Namespace + "/" + id.Name
	u.Named = &api.Unit{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
	u.Release.Name = id.Name
	u.Storage = release.Namespace
	u.EnforceNamespace = true
	i.Units = append(i.Units, u)
	i.Releases = append(i.Releases, release)
	i.countRecorded(id.Namespace, profile.Name, !release.ClientSide && !release.MoveFailed, len(release.Manifests))
}
