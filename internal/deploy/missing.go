package deploy

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file says why an object lacked something that it needs, at its turn in the deploy.

// problemOfOrder is nil for an error that has nothing to do with what came before the object.
func (p Probe) problemOfOrder(c *model.Change, err error) *message.Problem {
	b := p.batch
	if blocked, is := errors.AsType[record.Blocked](err); is {
		return waitsFor(blocked.By)
	}
	if unanswered, is := errors.AsType[record.Unanswered](err); is {
		problem := needsSandbox(c, unanswered)
		problem.Reason = message.SandboxFailed.With(message.Evidence{Then: problem.Reasons(), Err: unanswered.Err})
		return problem
	}
	switch {
	case errors.Is(err, record.ErrUnserved):
		return b.lacksKind(c)
	case kube.LacksNamespace(err):
		return b.lacksFoundation(c, kube.NamespaceKey(c.Ref.Namespace), message.NamespaceTooLate)
	}
	return nil
}

// needs is why a dry run alone cannot answer for an object that depends on another.
func needs(other kube.Key) *message.Problem {
	switch other.GroupKind {
	case kube.Namespace:
		return message.NeedsNamespace.Problem()
	case kube.CRD:
		return message.NeedsCRD.Problem()
	}
	return message.NeedsObject.Problem()
}

func needsSandbox(c *model.Change, unanswered record.Unanswered) *message.Problem {
	switch {
	case kube.IsEscalation(kube.StatusOf(unanswered.Refusal).Message):
		return message.NeedsEscalate.Problem()
	case kube.LacksRight(unanswered.Refusal):
		return message.NeedsPolicyVerb.Problem()
	case unanswered.After == c.Key():
		return message.NeedsEarlierWrite.Problem()
	}
	return needs(unanswered.After)
}

// waitsFor is the problem of an object that can be checked only once another is corrected.
func waitsFor(other kube.Key) *message.Problem {
	problem := needs(other)
	problem.Reason = message.SandboxRefused.With(message.Evidence{Kind: other.Kind})
	return problem
}

func (b *batch) lacksKind(c *model.Change) *message.Problem {
	crd := kube.Key{GroupKind: kube.CRD, Name: c.Ref.FullName()}
	tooLate := message.KindTooLate
	if definition := b.definitions[c.Ref.GroupKind()]; definition != nil {
		crd = definition.ref.Key()
		if a := definition.attempt; a != nil && a.problem.Is(message.CRDsSkipped) {
			return message.CRDNeverInstalled.Problem()
		} else if c.Treatment.FromRecord {
			tooLate = message.CRDTooLate
		}
	}
	isOtherVersion := b.definitions[c.Ref.GroupKind()] != nil && !b.isDefined(&entry{ref: c.Ref})
	if problem := b.lacksFoundation(c, crd, tooLate); problem != nil && !isOtherVersion {
		return problem
	}

	alike := seq.Pick(b.server.Catalog.Resources, func(resource kube.Resource) (string, bool) {
		return resource.APIVersion() + " " + resource.Kind, strings.EqualFold(resource.Kind, c.Ref.Kind)
	})
	kind := c.Ref.APIVersion() + " " + c.Ref.Kind
	others := slices.DeleteFunc(alike, func(name string) bool { return name == kind })
	return message.UnknownKind.With(message.Evidence{Kind: kind, Names: others})
}

// lacksFoundation is nil if the change has no such Namespace or CRD.
func (b *batch) lacksFoundation(c *model.Change, needed kube.Key, tooLate message.Obstacle) *message.Problem {
	for _, late := range b.unit.TooLate {
		isDefinition := kube.DefinesAny(late.Manifest, map[schema.GroupKind]bool{c.Ref.GroupKind(): true})
		if (needed.GroupKind == kube.CRD && isDefinition) || kube.KeyOf(late.Manifest) == needed {
			evidence := message.Evidence{Deployer: c.Treatment.Deployer, Name: late.From.Name}
			if isDefinition {
				return message.KindOfLaterUnit.With(evidence)
			}
			return message.NamespaceOfLaterUnit.With(evidence)
		}
	}
	switch e := b.find(needed); {
	case e == nil:
		return nil
	case e.attempt == nil || e.attempt.failure() != nil:
		return waitsFor(needed)
	case e.attempt.problem.IsFailure():
		return waitsFor(needed)
	case e.attempt.problem != nil && tooLate != message.CRDTooLate:
		return nil // the deployer passes it over
	}
	return tooLate.With(message.Evidence{Deployer: c.Treatment.Deployer, Namespace: c.Ref.Namespace})
}
