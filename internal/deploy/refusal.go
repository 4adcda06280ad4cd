package deploy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	denial     = regexp.MustCompile(`admission webhook .* denied|ValidatingAdmissionPolicy .* denied`)
	schemaPath = regexp.MustCompile(`(?:\): |\n +)(\.\S+): `)
)

// refuse gives the object the problem that an error is.
func (p Probe) refuse(ctx context.Context, o *observation, err error) {
	if kube.IsUndecodable(err.Error()) && o.Sent != nil {
		err = p.nameMisfit(ctx, o, err)
	}
	o.Refusal, o.Quote = err, p.Quote(ctx, &o.Change, asStatus(err))
	o.fail(p.classify(ctx, &o.Change, err))
	if o.Status == api.StatusRejected && o.cause() != api.CauseNamespaceMissing {
		o.RefusedLine = refusedLine(o, err)
	}
}

// nameMisfit gives the server's words for a manifest that does not fit its type. A create or a patch is refused in the
// terms of Go's types, and only an apply in those of the manifest, by which the line can be found.
func (p Probe) nameMisfit(ctx context.Context, o *observation, err error) error {
	named := p.ask(ctx, kube.Apply("", o.Sent, true)).Err
	if text := kube.StatusOf(named).Message; kube.IsSchemaMismatch(text) && !kube.RepeatedItem.MatchString(text) {
		return named
	}
	return err
}

// asStatus lets a library's own error be quoted by the rules for a server's.
func asStatus(err error) error {
	if kube.StatusOf(err).Code != 0 {
		return err
	}
	return apierrors.NewBadRequest(err.Error())
}

// classify gives the problem that an error of the deploy is for the object.
func (p Probe) classify(ctx context.Context, c *model.Change, err error) *message.Problem {
	if ctx.Err() != nil {
		return apiserver.Explain(ctx, err)
	} else if problem := p.problemOfOrder(c, err); problem != nil {
		return problem
	}
	evidence := message.Evidence{Deployer: c.Treatment.Deployer, Namespace: c.Ref.Namespace}
	evidence.Because = message.Given(p.Quote(ctx, c, asStatus(err)))

	_, isForbidden := errors.AsType[record.Forbidden](err)
	_, isOwn := errors.AsType[ownError](err)
	switch {
	case isForbidden:
		return accountMayNot(c, err)
	case isOwn && c.Manifest != nil && c.Manifest.GetName() == "":
		return message.OnlyGenerateName.Problem()
	case isOwn:
		return message.DeployerRefuses.With(evidence)
	}
	obstacle, aboutObject := p.obstacleOf(c, err)
	if !aboutObject {
		return apiserver.Explain(ctx, err)
	}
	return obstacle.With(evidence)
}

// ownError is one that a deployer's library has made itself, and not a server or the way to it.
type ownError struct{ error }

// accountMayNot words a refusal by RBAC. The server's own text is left out, since it has the object's name.
func accountMayNot(c *model.Change, err error) *message.Problem {
	evidence := message.Evidence{Deployer: c.Treatment.Deployer, Name: c.Unit.Account}
	if right := kube.MissingRight.FindStringSubmatch(kube.StatusOf(err).Message); right != nil {
		resource := schema.GroupResource{Group: right[3], Resource: right[2]}
		evidence.Other, evidence.Resource, evidence.Namespace = right[1], resource.String(), right[4]
	}
	return message.AccountMayNot.With(evidence)
}

// obstacleOf reads more than the code, which misleads: a 500 is often the author's mistake,
// a 403 is not always RBAC, and a 404 is not a new object.
func (p Probe) obstacleOf(o *model.Change, err error) (obstacle message.Obstacle, aboutObject bool) {
	status := kube.StatusOf(err)
	says := func(text string) bool { return strings.Contains(status.Message, text) }
	absent, notFound := cmp.Or(status.Details, &metav1.StatusDetails{}).Kind, status.Code == http.StatusNotFound
	switch {
	case status.Code == 0, status.Code == http.StatusUnauthorized, kube.LacksRight(err):
		return obstacle, false
	case kube.LacksNamespace(err) && o.Unit.IsDeclared():
		return message.NamespaceInNoUnit, true
	case kube.LacksNamespace(err):
		return message.NamespaceMissing, true
	case notFound && absent == "":
		return obstacle, false // it is about the address, and not about the manifest
	case kube.IsWebhookFailure(status.Message):
		return message.WebhookUnavailable, true
	case p.mayRefuseStandIn(o, status.Message):
		return message.RefusedStandIn, true
	case denial.MatchString(status.Message) && o.HasPlaceholders():
		return message.RefusedRedacted, true
	case denial.MatchString(status.Message), status.Code == http.StatusForbidden:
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
	case says("metadata.managedFields must be nil"):
		return message.HasManagedFields, true
	case !o.Treatment.ServerSide && !o.Treatment.FromRecord && says("metadata.annotations: Too long"):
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
	for _, name := range []string{"managedFields", "generateName"} {
		if path := fields.Named("metadata", name); len(named) == 0 && fields.At(o.Manifest, path) != nil {
			named = append(named, path)
		}
	}
	if len(named) == 0 {
		return 0
	}
	return o.text.LineOf(named[0])
}

// mayRefuseStandIn is true of a refusal that may be due to a value that a snapshot has replaced.
func (p Probe) mayRefuseStandIn(o *model.Change, refusal string) bool {
	if hasStandIns := p.batch.server.Copy.HasStandIns; hasStandIns == nil || !hasStandIns(o.Key()) {
		return false
	}
	comparesValues := kube.Immutable.MatchString(refusal) && !o.Unit.Audit
	return comparesValues || denial.MatchString(refusal) || redact.IsStandIn(refusal)
}
