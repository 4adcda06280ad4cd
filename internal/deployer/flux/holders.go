package flux

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// holder is a ConfigMap or a Secret that a unit takes values from.
type holder struct {
	key    kube.Key
	exists bool
	// mayExist is set for an absent one, where no cluster was asked.
	mayExist bool
	// masked has placeholders where a Secret's value went into a ConfigMap.
	data, masked map[string]string
	// unknown are the keys whose values cannot be had. With a problem, not even the keys are known.
	unknown map[string]*message.Problem
	problem *message.Problem
}

func (p *planner) holderKey(kind, name string) kube.Key {
	return kube.Key{GroupKind: schema.GroupKind{Kind: kind}, Namespace: p.key.Namespace, Name: name}
}

// heldIn is what the repository says of a holder, to compare with the base.
func (p *planner) heldIn(key kube.Key) any {
	rendered := p.world.Rendered(key)
	return []any{dataOf(rendered.Manifest), rendered.Problem}
}

func dataOf(object *unstructured.Unstructured) map[string]string {
	data := map[string]string{}
	for _, section := range []string{"data", "stringData"} {
		values, _ := fields.At(object, fields.Named(section)).(map[string]any)
		for key, value := range values {
			data[key], _ = value.(string)
			decoded, err := base64.StdEncoding.DecodeString(data[key])
			if err == nil && section == "data" && object.GetKind() == kube.Secret.Kind {
				data[key] = string(decoded)
			}
		}
	}
	return data
}

// read gives a holder as the change renders it, or else the live one.
func (p *planner) read(ctx context.Context, key kube.Key) holder {
	h := holder{key: key, unknown: map[string]*message.Problem{}}
	rendered := p.world.Rendered(key)
	isRendered := rendered.Manifest != nil
	isReadable := isRendered && rendered.Problem == nil && !rendered.Encrypted
	if !isRendered && p.world.Removed(key) {
		return h
	}
	var live model.Lookup
	if !isReadable || leavesLiveAlone(rendered.Manifest) {
		live = p.world.Live(ctx, key)
		p.repository.Guard.LearnObject(live.Object)
	}
	lacking := func(reason message.Code) *message.Problem {
		because := message.Given(reason.With(message.Evidence{Because: live.Problem.Reasons()}))
		return message.ValuesUnknown.With(message.Evidence{Name: key.String(), Because: because})
	}
	switch {
	case isReadable && live.Object == nil && live.Problem == nil:
		h.exists, h.data = true, dataOf(rendered.Manifest)
		h.masked = dataOf(cmp.Or(rendered.Masked, rendered.Manifest))
		p.repository.Guard.LearnObject(rendered.Manifest)
		return h
	case !isRendered && live.Problem != nil:
		h.problem = message.HolderAbsent.With(message.Evidence{Name: key.String(), Because: live.Problem.Reasons()})
		if live.Problem.Cause.IsFault() {
			h.problem.Cause = live.Problem.Cause
		}
		return h
	}

	h.mayExist = live.Stateless
	h.exists, h.data = isRendered || live.Object != nil, dataOf(live.Object)
	now, then := dataOf(rendered.Manifest), dataOf(rendered.Manifest)
	if before := p.world.Before(); before != nil && !isReadable {
		then = nil
		if reflect.DeepEqual(before.Rendered(key).Problem, rendered.Problem) {
			then = dataOf(before.Rendered(key).Manifest)
		}
	}
	if isRendered && !isReadable {
		isRemoved := func(name, _ string) bool {
			_, stated := now[name]
			return !stated && then[name] != ""
		}
		maps.DeleteFunc(h.data, isRemoved)
	}
	for name, value := range h.data {
		if live.Redacted || redact.IsStandIn(value) {
			h.unknown[name] = lacking(message.OnlyRedacted)
		}
	}
	for name, value := range now {
		if _, isLive := h.data[name]; value != then[name] {
			h.data[name], h.unknown[name] = "", lacking(message.ChangedInSecret)
		} else if !isLive {
			h.data[name], h.unknown[name] = "", lacking(message.NotInTheClear)
		}
	}
	h.masked = h.data
	if rendered.Encrypted || rendered.Masked != nil {
		h.masked = nil
	}
	return h
}

func leavesLiveAlone(manifest *unstructured.Unstructured) bool {
	return slices.Contains([]string{"ifnotpresent", "ignore"}, Kustomization.option(manifest, "ssa")) ||
		Kustomization.option(manifest, "reconcile") == "disabled"
}

// isSecret is true of a Secret, and of a ConfigMap whose values are encrypted in Git or may come from a Secret.
func (h holder) isSecret() bool {
	return h.exists && (h.key.GroupKind == kube.Secret || h.masked == nil)
}

// holders are the client through which Flux's packages read. They call nothing but Get.
type holders struct {
	ctrlclient.Client
	all []holder
	// mask, if set, gives the placeholder for a Secret's value.
	mask func(key kube.Key, name, value string) string
}

func (h holders) Get(
	_ context.Context, name ctrlclient.ObjectKey, into ctrlclient.Object, _ ...ctrlclient.GetOption,
) error {
	secret, isSecret := into.(*corev1.Secret)
	found := seq.First(h.all, func(each holder) bool {
		return each.key.Name == name.Name && (each.key.GroupKind == kube.Secret) == isSecret
	})
	if !found.exists {
		return apierrors.NewNotFound(schema.GroupResource{}, name.Name)
	}
	data, bytes := map[string]string{}, map[string][]byte{}
	for key, value := range found.data {
		if h.mask != nil && found.isSecret() {
			value = h.mask(found.key, key, value)
		} else if h.mask != nil {
			value = found.masked[key]
		}
		data[key], bytes[key] = value, []byte(value)
	}
	if isSecret {
		secret.Data = bytes
	} else if configMap, is := into.(*corev1.ConfigMap); is {
		configMap.Data = data
	}
	return nil
}

// absence is why a unit cannot do without the holder.
func (h holder) absence() *message.Problem {
	if h.mayExist {
		return message.HolderNotInGit.With(message.Evidence{Name: h.key.String()})
	}
	return message.HolderAbsent.With(message.Evidence{Name: h.key.String()})
}
