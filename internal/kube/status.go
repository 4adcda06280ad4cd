package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// MissingRight reads a refusal by RBAC: the verb, the resource, the group and the namespace. Its text is from
// https://github.com/kubernetes/apiserver/blob/v0.34.0/pkg/endpoints/handlers/responsewriters/errors.go
var MissingRight = regexp.MustCompile(
	`cannot (\w+) resource "([^"]*)" in API group "([^"]*)"(?: in the namespace "([^"]*)")?`)

// UndeclaredField finds each field of an apply that the kind's schema lacks.
var UndeclaredField = regexp.MustCompile(`(\.\S+): field not declared in schema`)

// MistypedField finds each field of an apply that has the wrong type, with the type that is expected.
var MistypedField = regexp.MustCompile(`(\.\S+): expected [a-z]+(?: \([a-z ]+\))?`)

// ForeignAnswer is an answer that cannot be the API server's, such as a gateway's error page.
// It has no status, so that nothing takes its code for the server's word on an object.
type ForeignAnswer struct{ Detail string }

func (a ForeignAnswer) Error() string { return "not the API server's answer: " + a.Detail }

// vouched turns an error that is not the API server's own, such as a proxy's, into a ForeignAnswer. A failure that
// says nothing about the object is passed on as it is, whoever sent it.
func vouched(err error) error {
	code := int(StatusOf(err).Code)
	aboutRequest := code == http.StatusUnauthorized ||
		code >= http.StatusInternalServerError ||
		passingStatus(code, nil)
	if apierrors.IsUnexpectedServerError(err) && !aboutRequest {
		return ForeignAnswer{fmt.Sprint(code, " ", http.StatusText(code))}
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
func LacksRight(err error) bool { return MissingRight.MatchString(StatusOf(err).Message) }

// These read the server's refusals, which have no structured cause for a fault of the schema:
// https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/validate.go
var (
	// RepeatedItem finds a list, and the key that two of its items have.
	RepeatedItem = regexp.MustCompile(`(\.\S+): duplicate entries for key (\[.*?])(?:$|\n)`)
	// Immutable is in each refusal to change a field of an object that exists.
	Immutable = regexp.MustCompile(
		`is immutable|cannot change roleRef|may not change|updates to .* are forbidden|may not be changed`)
	// ListIndex is the position of an item in a cause's field.
	ListIndex = regexp.MustCompile(`\[\d+]`)
)

// FaultsIn names a refusal's causes, wherever in a list they are.
func FaultsIn(err error) []string {
	return seq.Map(CausesOf(err), func(cause metav1.StatusCause) string {
		return ListIndex.ReplaceAllString(cause.Field, "") + " " + string(cause.Type)
	})
}

// These tell the refusals that come from a webhook, which only the user's own cluster can call.
var (
	IsWebhookDenial  = regexp.MustCompile(`admission webhook .* denied`).MatchString
	IsWebhookFailure = regexp.MustCompile(`failed calling webhook|conversion webhook`).MatchString
)

var policyName = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)

// RefusingPolicy names the ValidatingAdmissionPolicy whose refusal an error is. It is empty for any other error.
func RefusingPolicy(err error) string {
	if match := policyName.FindStringSubmatch(StatusOf(err).Message); match != nil {
		return match[1]
	}
	return ""
}

// IsDenial recognises a refusal by a policy or by an admission plugin, as against one for want of a right.
func IsDenial(err error) bool {
	return RefusingPolicy(err) != "" || (apierrors.IsForbidden(err) && !LacksRight(err))
}

// IsEscalation recognises the refusal of a role or a binding that grants more than its sender has.
var IsEscalation = regexp.MustCompile(`attempting to grant RBAC permissions|` +
	`must have cluster-admin privileges to use the aggregationRule`).MatchString

// LacksRole recognises the 404 for a binding to a Role that does not exist, which a sender without `bind` gets.
func LacksRole(err error) bool {
	absent := cmp.Or(StatusOf(err).Details, &metav1.StatusDetails{}).Kind
	return apierrors.IsNotFound(err) && strings.HasSuffix(absent, "rolebindings")
}

// LacksNamespace recognises the refusal of an object whose namespace does not exist.
func LacksNamespace(err error) bool {
	return apierrors.IsNotFound(err) && cmp.Or(StatusOf(err).Details, &metav1.StatusDetails{}).Kind == "namespaces"
}

// IsRefusedByFlags recognises the refusals that come from how an API server was started, which no copy of it knows.
var IsRefusedByFlags = regexp.MustCompile(`is not in the valid range|disallowed by cluster policy`).MatchString
