package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/setup"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/flow"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

var errNothingRenders = errors.New("the workflow was not written, since no unit renders; " +
	"mend what is listed, or edit " + config.DefaultPath + ", and run init again; " +
	"if only your cluster has what is missing, pass --connect")

// tryRendering renders with the config file that the repository will have, and says how that went.
func (a *app) tryRendering(
	ctx context.Context, f *initFlags, repository *render.Repository, proposal *setup.Proposal,
) (string, error) {
	if proposal.Program != "" {
		return "Nothing was rendered, since that takes " + proposal.Program + ". The first step below runs it.\n\n", nil
	}
	request := f.Request
	request.Concurrency, request.Mode, request.KindName = 1, string(cluster.Embedded), ""
	if f.startsFromCluster {
		request.Mode = string(cluster.Live)
	}
	if !exists(config.DefaultPath) || f.force || f.replacesConfig {
		request.ConfigText = proposal.Config()
	}
	j, err := job.ForManifests(request, a.host(&f.flags), nil, job.Base{})
	if err != nil {
		return "", err
	}
	all, err := j.Render(ctx)
	if err != nil {
		return "", fmt.Errorf("nothing was written, since what was found does not render: %w", err)
	}
	failed := seq.Where(all, func(each flow.Rendered) bool { return each.Problem.IsFailure() })
	plugins := seq.Pick(failed, func(each flow.Rendered) (string, bool) {
		return each.Problem.Reason.Evidence.Name, each.Problem.Is(message.NeedsPlugin)
	})
	for _, name := range seq.Set(plugins) {
		proposal.ProposePlugin(repository, name)
	}
	if len(failed) == len(all) && len(plugins) == 0 && !f.connect { // the cluster may have what is missing
		return renderSummary(all, failed), errNothingRenders
	}
	return renderSummary(all, failed), nil
}

// maxReasons is how many of the reasons for a failure are listed. `render` lists them all.
const maxReasons = 5

func renderSummary(all, failed []flow.Rendered) string {
	unitsOf := func(objects []flow.Rendered) []string {
		return seq.Set(seq.Map(objects, func(each flow.Rendered) string { return each.Target }))
	}
	text := fmt.Sprintf("Rendered %s of %s.",
		phrase.Count(len(all)-len(failed), "object"), phrase.Count(len(unitsOf(all)), "unit"))
	if len(failed) == 0 {
		return text + "\n\n"
	}
	groups := seq.Group(failed, func(each flow.Rendered) message.Code { return each.Problem.Reason.Code })
	reasons := seq.Map(groups[:min(len(groups), maxReasons)], func(alike []flow.Rendered) string {
		who := alike[0].Target
		if others := len(unitsOf(alike)) - 1; others > 0 {
			who += fmt.Sprintf(", and %d more like it", others)
		}
		return who + ": " + wording.Say(alike[0].Problem.Reason)
	})
	return fmt.Sprintf("%s Of those, %d did not render in full, and `ssa-preflight render` lists each:\n%s\n",
		text, len(unitsOf(failed)), bulleted(reasons))
}
