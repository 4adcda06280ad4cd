package wording

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func effectsOf(found finding.Effects) api.Effects {
	return api.Effects{
		Diff: mapped(found.Diff, fieldDiff), AsText: found.AsText, Body: bodyOf(found.Body),
		Earlier: found.Earlier, Hook: found.Hook, Replaces: found.Replaces,
		Rollout: found.Rollout, Restarts: mapped(found.Restarts, restart), Marks: mapped(found.Marks, mark),
	}
}

// mapped gives nil for no items, as a report that is read back has.
func mapped[From, To any](items []From, convert func(From) To) []To {
	return seq.Pick(items, func(item From) (To, bool) { return convert(item), true })
}

func bodyOf(body redact.Value) map[string]any {
	content, _ := body.Content().(map[string]any)
	return content
}

func fieldDiff(d finding.FieldDiff) api.FieldDiff {
	return api.FieldDiff{
		Field: d.Field.String(), Type: d.Type,
		Before: d.Values.Live.Content(), After: d.Values.Proposed.Content(), Hidden: !d.Values.Live.IsShown(),
		Noise: d.Noise != "", NoiseClass: d.Noise, Earlier: d.Earlier, Line: d.Line,
	}
}

func restart(r finding.Restart) api.Restart {
	return api.Restart{
		Kind: r.Workload.Kind, Namespace: r.Workload.Namespace, Name: r.Workload.Name,
		Restarts: r.Restarts, Reason: Say(r.Reason), Earlier: r.Earlier,
	}
}

func mark(m finding.Mark) api.Mark { return api.Mark{Code: m.Code, Message: Say(m.Reason)} }

func imagesOf(o finding.Object) []api.Image {
	return seq.Map(o.Effects.Images, func(image finding.Image) api.Image {
		before, _ := image.Values.Live.Content().(string)
		after, _ := image.Values.Proposed.Content().(string)
		return api.Image{
			Target: o.Target, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Container: image.Container,
			Before: before, After: after, Major: image.Major, Earlier: image.Earlier,
		}
	})
}
