package known

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

func TestInfer(t *testing.T) {
	const file, chart, pipe = "", api.RendererHelm, api.RendererStdin
	for _, each := range []struct {
		renderer     api.Renderer
		owners, want string
		assumption   message.Code
	}{
		{file, "", "kubectl", ""},
		{chart, "", "helm", ""},
		{file, "stranger/Apply", "kubectl", message.AssumedDefault},
		{file, "kustomize-controller/Apply stranger/Update", "flux", message.AssumedSoleOwner},
		{file, "kustomize-controller/Apply/status", "kubectl", message.AssumedDefault},
		{file, "kustomize-controller/Apply kubectl/Update", "flux", message.AssumedSoleOwner},
		{file, "kubectl-client-side-apply/Update", "kubectl-client-side", message.AssumedSoleOwner},
		{chart, "argocd-controller/Update", "argocd", message.AssumedSoleOwner},
		{chart, "helm-controller/Apply", "flux-helm", message.AssumedSoleOwner},
		{chart, "atmos/Apply", "atmos", message.AssumedSoleOwner},
		{file, "atmos/Apply", "atmos-kubernetes", message.AssumedSoleOwner},
		{file, "helm/Apply", "kubectl", message.AssumedForSource},
		{pipe, "helm/Apply", "helm", message.AssumedSoleOwner},
		{file, "kubectl/Apply helm/Update", "several deployers own these objects (helm, kubectl)", ""},
	} {
		draft, live := &model.Unit{}, deployer.Survey{{}}
		draft.Objects = []model.Object{{Manifest: &unstructured.Unstructured{}, Source: api.Source{Renderer: each.renderer}}}
		for _, owner := range strings.Fields(each.owners) {
			parts := strings.Split(owner+"/", "/")
			live[0].ManagedFields = append(live[0].ManagedFields, managedfields.Owner{Manager: parts[0], Operation: parts[1], Subresource: parts[2]})
		}
		name, assumption, err := Infer(draft, live)
		if refused := err != nil && strings.HasPrefix(err.Error(), each.want); (name != each.want && !refused) || assumption.Code != each.assumption {
			t.Errorf("%q under %q gives %q and %v: %s", each.renderer, each.owners, name, err, wording.Join(assumption))
		}
	}
}

func TestValidate(t *testing.T) {
	clientSide := model.ApplySettings{ServerSide: api.ApplyClientSide}
	application := &unstructured.Unstructured{Object: map[string]any{"kind": "Application", "spec": map[string]any{"ignoreDifferences": "all"}}}
	for _, each := range []struct {
		spec model.Spec
		want string
	}{
		{model.Spec{Deployer: "helm", Apply: clientSide}, "<nil>"},
		{model.Spec{Apply: clientSide}, "<nil>"},
		{model.Spec{Deployer: "hlem"}, `no deployer "hlem"`},
		{model.Spec{Deployer: "flux", Apply: clientSide}, "does not apply to this deployer"},
		{model.Spec{Deployer: "helm", Install: &model.ApplySettings{ServerSide: "yes"}}, `server-side is "yes"`},
		{model.Spec{Deployer: "kubectl-client-side", Query: model.Query{ForcePreview: true}}, "needs server-side apply"},
		{model.Spec{Deployer: "flux", Resource: application}, "does not configure this deployer"},
		{model.Spec{Deployer: "argocd", Resource: application}, "has an invalid setting"},
		{model.Spec{Rules: []api.Rule{{Action: api.ActionCede}}}, "rule 1: it has no reason"},
	} {
		if got := fmt.Sprint(Validate(each.spec)); !strings.Contains(got, each.want) {
			t.Errorf("got %s, want %s", got, each.want)
		}
	}
}
