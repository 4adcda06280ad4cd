package apiserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
)

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves
// unchecked.
func Explain(ctx context.Context, err error) *message.Problem {
	var failed *url.Error
	var foreign kube.ForeignAnswer
	status := kube.StatusOf(err)
	switch right := kube.MissingRight.FindStringSubmatch(status.Message); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return message.TimedOut.Problem()
	case ctx.Err() != nil:
		return message.Interrupted.Problem()
	case status.Code == http.StatusUnauthorized:
		return message.Unauthorized.Problem()
	case right != nil:
		resource := schema.GroupResource{Group: right[3], Resource: right[2]}
		missing := message.Evidence{Name: right[1], Resource: resource.String(), Namespace: right[4]}
		if missing.Name == "patch" || missing.Name == "create" {
			return message.MayNotDryRun.With(missing)
		}
		return message.MayNotRead.With(missing)
	case status.Code == http.StatusForbidden:
		return message.Forbidden.Problem()
	case status.Code != 0:
		detail := fmt.Sprint(status.Code, " ", http.StatusText(int(status.Code)))
		return message.ServerError.With(message.Evidence{Detail: detail})
	case strings.Contains(err.Error(), "getting credentials"):
		return message.PluginFailed.Problem()
	case errors.As(err, &foreign):
		return message.ForeignAnswer.With(message.Evidence{Detail: foreign.Detail})
	case errors.As(err, &failed):
		detail := connectionEnds.ReplaceAllString(failed.Err.Error(), "")
		return message.Unreachable.With(message.Evidence{Detail: detail})
	}
	return message.UnusableAnswer.With(message.Evidence{Detail: phrase.Shorten(err.Error(), 200)})
}

// connectionEnds holds the local port, which would differ from object to object.
var connectionEnds = regexp.MustCompile(` \S+->\S+`)
