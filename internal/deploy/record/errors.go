package record

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// ErrUnserved is the answer for an object whose kind the cluster does not have at that point of the deploy.
var ErrUnserved error = &apierrors.StatusError{ErrStatus: metav1.Status{
	Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
	Message: "the server could not find the requested resource",
}}

// Blocked is the answer for a request that depends on an object which the sandbox refuses.
type Blocked struct {
	By  kube.Key
	Err error
}

func (b Blocked) Error() string { return "the sandbox refuses " + b.By.String() }

// Unanswered is the answer for a request that needs a sandbox, where none can answer it.
type Unanswered struct {
	// After is an object whose earlier write bears on the request. Without one, Refusal is the cluster's,
	// which is about our own identity's rights.
	After   kube.Key
	Refusal error
	// Err is why there is no sandbox for it.
	Err error
}

func (u Unanswered) Error() string { return u.Err.Error() }

// Forbidden is a refusal for want of a right that the unit's service account lacks.
type Forbidden struct{ error }

func (f Forbidden) Unwrap() error { return f.error }
