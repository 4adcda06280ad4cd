package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	missingRight = regexp.MustCompile(`cannot (\w+) resource "([^"]*)" in API group "([^"]*)"(?: in the namespace "([^"]*)")?`)
	// connectionEnds holds the local port, which would differ from object to object.
	connectionEnds = regexp.MustCompile(` \S+->\S+`)
)

// foreignAnswer is an answer that cannot be the API server's, such as a gateway's error page.
// It has no status, so that nothing takes its code for the server's word on an object.
type foreignAnswer struct{ detail string }

func (a foreignAnswer) Error() string { return "not the API server's answer: " + a.detail }

// vouched passes on the server's own refusals, and the failures that say nothing about an object whoever sent them.
func vouched(err error) error {
	code := int(StatusOf(err).Code)
	aboutRequest := code == http.StatusUnauthorized || code >= http.StatusInternalServerError || passingStatus(code, nil)
	if apierrors.IsUnexpectedServerError(err) && !aboutRequest {
		return foreignAnswer{fmt.Sprint(code, " ", http.StatusText(code))}
	}
	return err
}

// isAbsent is true only if the server names the object, or its namespace, as what it did not find.
func isAbsent(err error, ref Ref) bool {
	name := cmp.Or(StatusOf(err).Details, &metav1.StatusDetails{}).Name
	return apierrors.IsNotFound(err) && name != "" && (name == ref.Name || name == ref.Namespace)
}

// StatusOf is the server's account of an error, or empty if it gave none.
func StatusOf(err error) metav1.Status {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

// CausesOf lists the fields that an error is about.
func CausesOf(err error) []metav1.StatusCause {
	return cmp.Or(StatusOf(err).Details, &metav1.StatusDetails{}).Causes
}

// LacksRight tells a refusal by RBAC from the other 403s.
func LacksRight(err error) bool { return missingRight.MatchString(StatusOf(err).Message) }

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves unchecked.
func Explain(ctx context.Context, err error) *api.Problem {
	var failed *url.Error
	var foreign foreignAnswer
	status := StatusOf(err)
	switch right := missingRight.FindStringSubmatch(status.Message); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return message.TimedOut.Problem()
	case ctx.Err() != nil:
		return message.Interrupted.Problem()
	case status.Code == http.StatusUnauthorized:
		return message.Unauthorized.Problem()
	case right != nil:
		missing := message.Evidence{Name: right[1], Resource: schema.GroupResource{Group: right[3], Resource: right[2]}.String(), Namespace: right[4]}
		if missing.Name == "patch" || missing.Name == "create" {
			return message.MayNotDryRun.With(missing)
		}
		return message.MayNotRead.With(missing)
	case status.Code == http.StatusForbidden:
		return message.Forbidden.Problem()
	case status.Code != 0:
		return message.ServerError.With(message.Evidence{Detail: fmt.Sprint(status.Code, " ", http.StatusText(int(status.Code)))})
	case strings.Contains(err.Error(), "getting credentials"):
		return message.PluginFailed.Problem()
	case errors.As(err, &foreign):
		return message.ForeignAnswer.With(message.Evidence{Detail: foreign.detail})
	case errors.As(err, &failed):
		return message.Unreachable.With(message.Evidence{Detail: connectionEnds.ReplaceAllString(failed.Err.Error(), "")})
	}
	return message.UnusableAnswer.With(message.Evidence{Detail: phrase.Shorten(err.Error(), 200)})
}
