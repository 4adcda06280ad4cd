package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func (c *Connection) copyIn(ctx context.Context, rules *rulebook, isAudit bool) apiserver.Copy {
	from, running, fault := c.state, rules.running, rules.fault()
	return apiserver.Copy{
		Autoscalers: from.Autoscalers(), UnreadAutoscalers: from.UnreadAutoscalers,
		Partial: from.Catalog == nil && c.StateFile != "", SecretsRedacted: from.SecretsRedacted,
		Time: from.Taken(), HasStandIns: from.HasStandIns,
		IsBase: c.learned.hasBase, Undefined: c.learned.undefined,
		Original: func(key kube.Key) *unstructured.Unstructured {
			if len(c.Seeds) > 0 { // the seeds may have changed the object
				return nil
			}
			return from.Find(key)
		},
		Witnesses: func(live *unstructured.Unstructured, owner managedfields.Owner) []kube.Key {
			return seq.Map(c.witnesses(ctx, live, owner), func(each witness.Witness) kube.Key { return each.By })
		},
		Limits: func(
			manifest *unstructured.Unstructured, key kube.Key, definedInChange bool,
		) (*message.Problem, apiserver.Doubt) {
			if c.learned.unserved.Has(manifest.GroupVersionKind()) {
				kind := manifest.GetAPIVersion() + " " + manifest.GetKind()
				return message.OnlyAsText.With(message.Evidence{Kind: kind}), apiserver.Doubt{}
			}
			problem, served := unanswerable(from, running.Catalog, manifest, key, definedInChange)
			if problem != nil || !served {
				return problem, apiserver.Doubt{}
			}
			lost, inexact := flawOf(from, running, manifest, key)
			if problem := cmp.Or(lost, fault); problem != nil {
				return problem, apiserver.Doubt{}
			}
			if c.IsEmpty() { // whose verdict says once that no cluster was asked
				if isResized(from.Find(key), manifest) {
					return nil, apiserver.Doubt{Reason: new(message.ResizeUnknown.Reason())}
				}
				return nil, apiserver.Doubt{}
			}
			reasons, notSentTo := rules.doubts(manifest, key)
			// An audit's manifests come from the same snapshot, so they have the same stand-ins.
			if from.HasStandIns(key) && !isAudit {
				reasons = append(reasons, message.HasStandIns.Reason())
			}
			lasting, missed := rules.doubtsFromChange(manifest, key)
			return nil, apiserver.Doubt{
				Reason:    message.All(slices.Concat(reasons, lasting, []message.Reason{inexact})...),
				NotSentTo: slices.Concat(notSentTo, missed),
				Lasting:   &apiserver.Doubt{Reason: message.All(lasting...), NotSentTo: missed},
			}
		},
	}
}

func (c *Connection) witnesses(
	ctx context.Context, live *unstructured.Unstructured, owner managedfields.Owner,
) []witness.Witness {
	if c.Live != nil {
		return witness.InCluster(c.Live.Catalog, witness.On(ctx, c.Live), live, owner)
	}
	return c.state.WitnessesOf(cmp.Or(c.Capabilities(), &kube.Catalog{}), live, owner)
}

// unanswerable says why the copy cannot answer for a manifest. A kind that is simply not served is left to the engine.
func unanswerable(
	from *state.State, here *kube.Catalog, manifest *unstructured.Unstructured, key kube.Key, definedInChange bool,
) (problem *message.Problem, served bool) {
	kind := manifest.GroupVersionKind()
	evidence := message.Evidence{Kind: manifest.GetAPIVersion() + " " + kind.Kind, Name: manifest.GetAPIVersion()}
	_, served = here.Find(kind)
	_, knownHere := here.Find(key.WithVersion(""))
	needsCRD := !served && !definedInChange
	if from.Catalog == nil {
		if needsCRD && !knownHere && kube.MayBeCustom(kind.Group) {
			return message.NotInSandbox.With(evidence), served
		}
		return nil, served
	}
	original, servedThere := from.Catalog.Find(kind)
	switch {
	case slices.Contains(from.Catalog.Unavailable, manifest.GetAPIVersion()):
		return message.APIUnavailable.With(evidence), served
	case !servedThere && served && !kube.MayBeCustom(kind.Group):
		return message.OnlyInSandbox.With(evidence), served
	case !servedThere:
		return nil, served && definedInChange
	}
	problem = from.Gap(original.Ref(key.Namespace, key.Name).Key())
	if problem == nil && needsCRD {
		problem = message.NotInSandbox.With(evidence)
		if gap := from.Gap(kube.Key{GroupKind: kube.CRD, Name: original.FullName()}); gap != nil {
			problem.Cause = gap.Cause
			problem.Reason = message.DefinitionLost.With(message.Evidence{Because: gap.Reasons()})
		}
	}
	return problem, served
}

// flawOf says why the sandbox has no usable copy of the object, or how its copy differs from the original.
func flawOf(
	from *state.State, running *sandbox.Sandbox, manifest *unstructured.Unstructured, key kube.Key,
) (lost *message.Problem, inexact message.Reason) {
	original := cmp.Or(from.Find(key), manifest) // a seed may have failed to load
	flaw := running.Flaws[kube.KeyOf(original)]
	namespace := from.Find(kube.NamespaceKey(key.Namespace))
	byWebhook, reshapes := running.Conversion(key.GroupKind, original.GetAPIVersion(), manifest.GetAPIVersion())
	switch {
	case flaw.Lost:
		return message.NotReplayed.With(message.Evidence{Because: message.Given(flaw.Reason)}), inexact
	case reshapes:
		unconverted := message.VersionUnconverted.With(message.Evidence{Name: original.GetAPIVersion()})
		return message.NotReplayed.With(message.Evidence{Because: message.Given(unconverted)}), inexact
	case byWebhook:
		return nil, message.OtherVersion.Reason()
	case namespace != nil && namespace.GetDeletionTimestamp() != nil && !running.IsStorable(namespace):
		return nil, message.NamespaceEnding.Reason()
	}
	return nil, flaw.Reason
}

func isResized(live, manifest *unstructured.Unstructured) bool {
	return live != nil && kube.KeyOf(live).GroupKind == kube.Claim && storageOf(live) != storageOf(manifest)
}

func storageOf(claim *unstructured.Unstructured) int64 {
	size := fields.At(claim, fields.Named("spec", "resources", "requests", "storage"))
	quantity, _ := resource.ParseQuantity(fmt.Sprint(size)) // the server reports a bad one
	return quantity.Value()
}
