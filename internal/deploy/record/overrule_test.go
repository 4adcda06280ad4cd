package record

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

func TestOnlyWhatAnEarlierWriteCanCureIsOverruled(t *testing.T) {
	rule := func(kind schema.GroupKind, before, after string) bearers {
		object := func(labels string) kube.Read {
			return kube.Read{Body: []byte(`{"metadata": {"name": "a", "labels": {` + labels + `}}}`)}
		}
		ref := kube.Resource{Group: kind.Group, Version: "v1", Kind: kind.Kind}.Ref("", "a")
		return bearers{rules: []*entry{{ref: ref, before: object(before), after: object(after)}}}
	}
	forbidden := func(text string) error { return apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New(text)) }
	invalid := apierrors.NewInvalid(kube.Pod, "a", field.ErrorList{field.Forbidden(field.NewPath("spec"), "the feature is off")})
	labelled := rule(kube.Namespace, "", `"team": "shop"`)
	relaxed := rule(kube.Namespace, "", `"pod-security.kubernetes.io/enforce": "privileged"`)

	for name, each := range map[string]struct {
		refusal error
		earlier bearers
		isFinal bool
	}{
		"nothing came before":           {forbidden("exceeded quota: few"), bearers{}, true},
		"a quota":                       {forbidden("exceeded quota: few"), rule(kube.Quota, "", ""), false},
		"a plugin that a sandbox lacks": {forbidden("Use of external IPs is denied by admission control"), labelled, true},
		"a webhook":                     {forbidden(`admission webhook "a" denied the request`), labelled, true},
		"a policy":                      {forbidden("ValidatingAdmissionPolicy 'a' with binding 'a' denied request"), labelled, false},
		"the cluster's own level":       {forbidden(`violates PodSecurity "baseline:latest"`), labelled, true},
		"a level that the change sets":  {forbidden(`violates PodSecurity "baseline:latest"`), relaxed, false},
		"a feature gate":                {invalid, labelled, true},
		"a schema that the change sets": {invalid, rule(kube.CRD, "", ""), false},
		"an object that is recreated":   {invalid, bearers{own: []*entry{{}}}, false},
	} {
		if got := isFinal(kube.Ref{}, each.refusal, each.earlier); got != each.isFinal {
			t.Errorf("%s: isFinal is %t, want %t", name, got, each.isFinal)
		}
	}
}
