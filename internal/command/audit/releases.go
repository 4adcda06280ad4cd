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
		for _, manifest := range slices.Concat(release.Manifests, latestOf(release).Manifests) { // its kind may have either scope
			members[kube.KeyIn(manifest, id.Namespace)], members[kube.Key{GroupKind: kube.KeyOf(manifest).GroupKind, Name: manifest.GetName()}] = true, true
		}
		i.addRelease(release, id, seq.Set(seq.Flat(marked[id], func(seen sighting) []string { return seen.managers })))
	}

	var missing []string
	for _, seen := range seq.Unique(sightings, func(seen sighting) kube.Key { return seen.release }) {
		switch id := seen.release; {
		case id.Name == "" || settled[id]:
		case !i.covers(id.Namespace):
			i.leaveOut(message.ReleaseElsewhere.With(message.Evidence{Namespace: id.Namespace}), id.Kind, id.Namespace, id.Name)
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
		// An export that kubectl applied here still has the marks of where it came from.
		return members[seen.key] || (seen.release.Name != "" && !i.covers(seen.release.Namespace) && seen.manifest == nil)
	})
}

// readReleases reads each record that was seen, or that an object's marks point to. One that cannot be read is settled as unchecked.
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
		places = seq.Map(saved.Releases, func(release state.Release) kube.Key { return releaseKey(release.Namespace, release.Name) })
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
			releases = append(releases, state.Release{Namespace: place.Namespace, Name: place.Name, ReleaseRecord: *record})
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
	hooks := seq.Where(latest.Hooks, func(hook *unstructured.Unstructured) bool {
		return slices.ContainsFunc(profile.Hook.Words(hook), func(event string) bool { return strings.HasSuffix(event, "-upgrade") })
	})
	manifests := slices.Concat(latest.Manifests, hooks)
	if release.LastFailed || len(hooks) > 0 {
		release.Audited = manifests
	}
	u := i.newUnit(profile.Name, id.Namespace, manifests, api.Source{Renderer: api.RendererHelm, Root: "CHART", Fetched: true})
	if release.LastFailed {
		u.Note(message.LastUpgradeFailed, message.Evidence{Name: id.Name, Count: release.Revision})
	}
	u.Name, u.Named = id.Kind+"/"+id.Namespace+"/"+id.Name, &api.Unit{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
	u.Release.Name, u.Storage, u.EnforceNamespace = id.Name, release.Namespace, true
	i.Units, i.Releases = append(i.Units, u), append(i.Releases, release)
	i.countRecorded(id.Namespace, profile.Name, !release.ClientSide && !release.MoveFailed, len(release.Manifests))
}
