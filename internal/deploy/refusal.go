package deploy

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	admission  = regexp.MustCompile(`admission webhook .* denied|ValidatingAdmissionPolicy .* denied`)
	schemaPath = regexp.MustCompile(`(?:\): |\n +)(\.\S+): `)
)

// Classify gives the problem that a request's error is for the object.
func (p Probe) Classify(ctx context.Context, c *model.Change, err error) *message.Problem {
	obstacle, aboutObject := p.obstacleOf(c, err, ctx.Err() != nil)
	if !aboutObject {
		return apiserver.Explain(ctx, err)
	}
	return obstacle.With(message.Evidence{Namespace: c.Ref.Namespace, Because: message.Given(p.Quote(ctx, c, err))})
}

// obstacleOf reads more than the code, which misleads: a 500 is often the author's mistake,
// a 403 is not always RBAC, and a 404 is not a new object.
func (p Probe) obstacleOf(o *model.Change, err error, stopped bool) (obstacle message.Obstacle, aboutObject bool) {
	status := kube.StatusOf(err)
	says := func(text string) bool { return strings.Contains(status.Message, text) }
	absent, notFound := cmp.Or(status.Details, &metav1.StatusDetails{}).Kind, status.Code == http.StatusNotFound
	switch {
	case kube.IsAdmissionPolicy(o.Ref.Resource) && kube.LacksRight(err):
		return message.NeedsPolicyVerb, true
	case stopped, status.Code == 0, status.Code == http.StatusUnauthorized, kube.LacksRight(err):
		return obstacle, false
	// Without `bind`, a binding to a Role that does not exist yet gets a 404 that names the binding's kind.
	case notFound && strings.HasSuffix(absent, "rolebindings"), p.missesOwnReferent(o, status.Message):
		return message.NeedsObject, true
	case notFound && absent == "namespaces" && p.batch.has(kube.Namespace, "", o.Key().Namespace):
		return message.NeedsNamespace, true
	case notFound && absent == "namespaces" && o.Unit.IsDeclared():
		return message.NamespaceInNoUnit, true
	case notFound && absent == "namespaces":
		return message.NamespaceMissing, true
	case notFound && absent == "":
		return obstacle, false // it is about the address, and not about the manifest
	case says("attempting to grant RBAC permissions"),
		says("must have cluster-admin privileges to use the aggregationRule"):
		return message.NeedsEscalate, true
	case says("failed calling webhook"), says("conversion webhook"):
		return message.WebhookUnavailable, true
	case p.mayRefuseStandIn(o, status.Message):
		return message.RefusedStandIn, true
	case admission.MatchString(status.Message) && o.HasPlaceholders():
		return message.RefusedRedacted, true
	case admission.MatchString(status.Message), status.Code == http.StatusForbidden:
		return message.AdmissionRefuses, true
	case hasUnknownField(err):
		return message.UnknownField, true
	case kube.RepeatedItem.MatchString(status.Message) && kube.IsSchemaMismatch(status.Message):
		return message.RepeatedItem, true
	case kube.IsSchemaMismatch(status.Message):
		return o.Treatment.WrongType, true
	case kube.IsUnmergeable(status.Message):
		return message.Unmergeable, true
	case kube.IsPortRefused(status.Message):
		return message.Invalid, true
	case o.Treatment.KeepsLastApplied && says("metadata.annotations: Too long"):
		return message.TooLongClientSide, true
	case status.Code == http.StatusConflict:
		return message.StaleCopy, true
	case status.Code == http.StatusUnprocessableEntity && kube.Immutable.MatchString(status.Message):
		return whyImmutable(o), true
	}
	isTransient := status.Code >= http.StatusInternalServerError ||
		status.Code == http.StatusTooManyRequests ||
		status.Code == http.StatusRequestTimeout
	return message.Invalid, !isTransient
}

// missingReferent has, for each kind that a Pod names, how a server says that one is absent.
var missingReferent = map[schema.GroupKind]*regexp.Regexp{
	kube.ServiceAccount: regexp.MustCompile(`serviceaccount "([^"]+)" not found`),
	kube.PriorityClass:  regexp.MustCompile(`no PriorityClass with name (\S+) was found`),
	kube.RuntimeClass:   regexp.MustCompile(`RuntimeClass "([^"]+)" not found`),
}

// missesOwnReferent is true of a refusal for want of an object that the same change brings.
func (p Probe) missesOwnReferent(o *model.Change, refusal string) bool {
	for kind, wording := range missingReferent {
		if name := wording.FindStringSubmatch(refusal); name != nil {
			return p.batch.has(kind, o.Key().Namespace, name[1]) || p.batch.has(kind, "", name[1])
		}
	}
	return false
}

func hasUnknownField(err error) bool {
	text := kube.StatusOf(err).Message
	return strings.Contains(text, "field not declared in schema") || strings.Contains(text, "strict decoding error")
}

// whyImmutable allows that the real deploy may not change the field at all.
func whyImmutable(o *model.Change) message.Obstacle {
	switch {
	case o.HasPlaceholders():
		return message.ImmutableRedacted
	case o.Rerendered == nil || fields.Equal(o.Rerendered.Object, o.Manifest.Object):
		return message.Immutable
	case o.Unit.Drift:
		return message.ImmutableVolatile
	}
	return message.ImmutableRandom
}

func refusedLine(o *observation, err error) int {
	named := seq.Flat(kube.CausesOf(err), func(cause metav1.StatusCause) []fields.Path {
		return fields.Locate("."+cause.Field, o.Manifest.Object)
	})
	if match := schemaPath.FindStringSubmatch(kube.StatusOf(err).Message); match != nil {
		named = append(named, fields.Locate(match[1], o.Manifest.Object)...)
	}
	if len(named) == 0 {
		return 0
	}
	return o.text.LineOf(named[0])
}

// mayRefuseStandIn is true of a refusal that may be due to a value that a snapshot has replaced.
func (p Probe) mayRefuseStandIn(o *model.Change, refusal string) bool {
	if p.server == nil || p.server.Copy.HasStandIns == nil || !p.server.Copy.HasStandIns(o.Key()) {
		return false
	}
	comparesValues := kube.Immutable.MatchString(refusal) && !o.Unit.Audit
	return comparesValues || admission.MatchString(refusal) || redact.IsStandIn(refusal)
}
