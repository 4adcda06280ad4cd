package cluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Outline answers from the cluster itself or from the state, and never from a sandbox.
func (c *Connection) Outline(ctx context.Context, key kube.Key) outline.Answer {
	return seq.Once(&c.outlines, key, func() outline.Answer {
		if saved, isSaved := c.state.Outlined(key); isSaved {
			return saved
		} else if key.GroupKind == outline.Release {
			return c.outlineRelease(ctx, key)
		}
		if copied := c.state.Find(key); copied != nil && c.Live != nil {
			return outline.Answer{Of: key, Outlines: []outline.Outline{c.Deployers.Outline(copied)}}
		}
		found := c.Look(model.Unrecorded(ctx), key.WithVersion(""), key.Namespace, key.Name, "")
		answer := outline.Answer{Of: key}
		for _, object := range found.Objects {
			if key.Name != "" || (!outline.IsByproduct(object) && !state.IsReleaseRecord(object)) {
				answer.Outlines = append(answer.Outlines, c.Deployers.Outline(object))
			}
		}
		if c.Live == nil && (key.Name == "" || len(found.Objects) == 0) {
			found.Problem = c.gap(found.Problem)
		}
		return answer.Failed(found.Problem)
	})
}

// gap says why the state may lack what the cluster has. stated is the reason that the state itself records, if any.
func (c *Connection) gap(stated *message.Problem) *message.Problem {
	switch {
	case c.state.Catalog == nil:
		return message.DumpIsPartial.With(message.Evidence{Unseen: c.StateFile == ""})
	case stated != nil && stated.Cause == api.CauseNotInState && c.state.PredatesOutlines():
		return message.SnapshotTooOld.Problem()
	}
	return stated
}

func (c *Connection) outlineRelease(ctx context.Context, key kube.Key) outline.Answer {
	answer := outline.Answer{Of: key}
	switch record := c.Release(ctx, key.Namespace, key.Name); {
	case !c.Reachable():
		return answer.Failed(c.Live.Failure)
	case record == nil && ctx.Err() != nil:
		return answer.Failed(apiserver.Explain(ctx, ctx.Err()))
	case record == nil && c.Live != nil:
		return answer.Failed(message.RecordUnread.Problem())
	case record == nil:
		return answer.Failed(c.gap(message.NotInSnapshot.Problem()))
	case record.Revision > 0:
		outlined := func(manifest *unstructured.Unstructured) *unstructured.Unstructured {
			return c.Deployers.Outline(manifest).Object
		}
		members := seq.Map(slices.Concat(record.Manifests, record.Hooks), outlined)
		answer.Outlines = []outline.Outline{{Object: key.Stub("v1"), Members: members}}
	}
	return answer
}
