package argocd

import (
	"context"
	"strconv"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// The ApplicationSet controller has a policy of its own, which says whether it updates and deletes Applications.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/utils/policy.go

const parametersName = "argocd-cmd-params-cm"

// readSetPolicy prefers the live parameters, since the controller reads new ones only when it restarts.
func (p *planner) readSetPolicy(ctx context.Context) model.SetPolicy {
	key := kube.Key{GroupKind: kube.ConfigMap, Namespace: p.settings.Namespace, Name: parametersName}
	live := p.world.Look(ctx, key.WithVersion(""), key.Namespace, key.Name, "")
	parameters := p.world.Rendered(key).Manifest
	if len(live.Objects) > 0 {
		parameters = live.Objects[0]
	}
	if parameters == nil {
		return model.SetPolicy{IsUnread: live.Problem != nil}
	}
	return parseSetPolicy(dataOf(parameters))
}

func parseSetPolicy(parameters map[string]string) model.SetPolicy {
	policy := model.SetPolicy{Default: parameters["applicationsetcontroller.policy"]}
	mayOverride, err := strconv.ParseBool(parameters["applicationsetcontroller.enable.policy.override"])
	if err != nil {
		mayOverride = policy.Default == ""
	}
	policy.IsBinding = !mayOverride
	return policy
}

// applicationsSync is the policy under which the controller treats a set that asks for its own.
func applicationsSync(controller model.SetPolicy, own string) string {
	if controller.IsBinding || own == "" {
		return controller.Default
	}
	return own
}
