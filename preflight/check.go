// Package preflight predicts whose fields a deploy will collide with, and advises on each.
//
// Every conflict comes from a dry run on a real API server. Check never writes: its transport
// refuses any request that is neither a read nor a dry run.
package preflight

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/engine"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/resolve"
	"github.com/ssa-preflight/ssa-preflight/internal/unit"
)

// Check dry-runs the objects against the cluster and judges the outcome with the default Gate.
//
// Whatever goes wrong with an object or with the cluster is in the Result. An error means that
// the options are wrong, the deployer cannot be inferred, or the cluster failed with no object to send.
func Check(ctx context.Context, config *rest.Config, objects []Object, options Options) (*Result, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	server, err := kube.Open(ctx, config, options.Concurrency)
	if err != nil {
		return nil, err
	}
	if copied := options.Copy; copied != nil {
		server.Copy = kube.Copy{Autoscalers: copied.Autoscalers, Partial: copied.Partial, SecretsRedacted: copied.SecretsRedacted}
		server.Copy.UnreadAutoscalers = func([]kube.Ref) []string { return copied.UnreadAutoscalers }
	}
	checker := engine.New(server, options.Progress)
	u, err := resolve.Unit(ctx, options.spec(objects), nil, func(u *unit.Unit) deployer.Survey { return checker.Survey(ctx, u) })
	if err != nil {
		return nil, err
	}
	result, err := checker.Check(ctx, u)
	if err == nil {
		Gate{}.Judge(result)
	}
	return result, err
}

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves unchecked.
func Explain(ctx context.Context, err error) *Problem { return kube.Explain(ctx, err) }
