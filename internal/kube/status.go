package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MissingRight reads a refusal by RBAC: the verb, the resource, the group and the namespace. Its text is from
// https://github.com/kubernetes/apiserver/blob/v0.34.0/pkg/endpoints/handlers/responsewriters/errors.go
var MissingRight = regexp.MustCompile(
	`cannot (\w+) resource "([^"]*)" in API group "([^"]*)"(?: in the namespace "([^"]*)")?`)

// UndeclaredField finds each field of an apply that the kind's schema lacks.
var UndeclaredField = regexp.MustCompile(`(\.\S+): field not declared in schema`)

// ForeignAnswer is an answer that cannot be the API server's, such as a gateway's error page.
// It has no status, so that nothing takes its code for the server's word on an object.
type ForeignAnswer struct{ Detail string }

func (a ForeignAnswer) Error() string { return "not the API server's answer: " + a.Detail }

// vouched passes on the server's own refusals, and the failures that say nothing about an object whoever sent them.
func vouched(err error) error {
	code := int(StatusOf(err).Code)
	aboutRequest := code == http.StatusUnauthorized || code >= http.StatusInternalServerError || passingStatus(code, nil)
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
