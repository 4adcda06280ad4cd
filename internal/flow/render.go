package flow

import (
	"context"
	"runtime"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Rendered is one object of a unit. It has either a Manifest or a Problem.
type Rendered struct {
	finding.Place
	Manifest redact.Value
	Problem  *message.Problem
}

// Render gives the objects of every selected unit, as a check would send them to an empty cluster.
func (r *Run) Render(ctx context.Context) ([]Rendered, error) {
	defer r.Clusters.Close()
	r.Purpose, r.Clusters.Otherwise = deployer.Rendering, cluster.Address{Mode: cluster.Embedded}
	tasks, err := r.discover(ctx)
	if err != nil {
		return nil, err
	}
	// Every unit is made first, since one unit's Secret may be another's plain value.
	seq.Parallel(tasks, runtime.GOMAXPROCS(0), func(_ int, t *task) { t.err = r.draft(ctx, t) })
	if err := firstError(tasks); err != nil {
		return nil, err
	}

	selected := seq.Where(tasks, func(t *task) bool { return !t.IsOmitted() })
	rendered := make([][]Rendered, len(selected))
	seq.Parallel(selected, runtime.GOMAXPROCS(0), func(index int, t *task) {
		rendered[index] = seq.Map(t.Made.Objects, func(object model.Object) Rendered {
			return printable(t.Made, object)
		})
	})
	return seq.Flat(rendered, func(objects []Rendered) []Rendered { return objects }), nil
}

// draft starts a sandbox only for a chart, which may ask which APIs there are.
func (r *Run) draft(ctx context.Context, t *task) (err error) {
	if t.Spec.Chart == nil {
		t.Made, err = discover.DraftOffline(ctx, t.Spec, "default")
		return err
	}
	connection, err := r.Clusters.Connect(ctx, r.Clusters.AddressOf(t.Spec.Cluster))
	if err == nil {
		t.Made, err = discover.MakeUnit(ctx, t.Spec, connection, noSurvey)
	}
	return err
}

func printable(u *model.Unit, object model.Object) Rendered {
	rendered := Rendered{Place: placeOf(u.Name, object), Problem: object.Problem}
	if object.Problem == nil || object.Problem.Cause == api.CauseEncrypted {
		rendered.Manifest, rendered.Problem = redact.SensitiveIn(u.Secrecy(object)).Manifest(), nil
	}
	return rendered
}
