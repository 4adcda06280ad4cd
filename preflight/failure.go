package preflight

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// Explain turns the error of a request that carried no manifest into the Problem of the objects that it leaves unchecked.
func Explain(ctx context.Context, err error) *Problem { return kube.Explain(ctx, err) }

var (
	immutable      = regexp.MustCompile(`is immutable|cannot change roleRef|may not change|updates to .* are forbidden|may not be changed`)
	admission      = regexp.MustCompile(`admission webhook .* denied|ValidatingAdmissionPolicy .* denied`)
	missingAccount = regexp.MustCompile(`serviceaccount "([^"]+)" not found`)
)

// classify reads the error of a request about the object. The code alone misleads: a 500 is
// often the author's mistake, a 403 is not always RBAC, and a 404 is not a new object.
func (i *inspection) classify(ctx context.Context, err error) *Problem {
	status := kube.StatusOf(err)
	says := func(text string) bool { return strings.Contains(status.Message, text) }
	rejected := func(cause Cause, lead, next string) *Problem {
		i.result.MessageLine = i.refusedLine(err)
		return &Problem{Status: StatusRejected, Cause: cause, Message: fmt.Sprintf("%s: %s. %s", lead, i.quoteServer(err), next)}
	}
	switch {
	case kube.IsAdmissionPolicy(i.ref.Resource) && kube.LacksRight(err):
		return &Problem{Status: StatusUnchecked, Cause: CauseNeedsPrivilege, Message: "No policy can confine writes of admission policies to dry runs, so this identity rightly may not make them."}
	case ctx.Err() != nil, status.Code == 0, status.Code == http.StatusUnauthorized, kube.LacksRight(err):
		return Explain(ctx, err)
	case i.needsObject(status):
		return &Problem{Status: StatusUnchecked, Cause: CauseNeedsObject, Message: "It refers to an object that comes with this change, which a dry run cannot create."}
	case status.Code == http.StatusNotFound && status.Details != nil && status.Details.Kind == "namespaces":
		if i.change.has(kube.Namespace, "", i.ref.Namespace) {
			return needsNamespace
		}
		return &Problem{Status: StatusRejected, Cause: CauseNamespaceMissing, Message: fmt.Sprintf("The namespace %s does not exist. Add it to the manifests, or pass `--create-namespace` if the deployer creates it.", plain.Code(i.ref.Namespace))}
	case says("attempting to grant RBAC permissions"):
		return &Problem{Status: StatusUnchecked, Cause: CauseNeedsPrivilege, Message: "It grants rights that this identity lacks, so a dry run would need `escalate` or `bind`."}
	case says("failed calling webhook"), says("conversion webhook"):
		return &Problem{Status: StatusUnchecked, Cause: CauseWebhookUnavailable, Message: fmt.Sprintf("A webhook does not answer: %s. The deploy will fail too until it does.", i.quoteServer(err))}
	case admission.MatchString(status.Message), status.Code == http.StatusForbidden:
		return rejected(CauseAdmission, "The cluster's admission rules refuse it", "Change the manifest, or ask whoever runs the cluster.")
	case says("field not declared in schema"), says("strict decoding error"):
		return rejected(CauseUnknownField, "It has a field that its kind does not", "Check the field's spelling and indentation.")
	case kube.IsSchemaMismatch(status.Message):
		next := "Check the value's type; text that looks like a number or `yes` needs quotes."
		if i.run.Substitutes && strings.Contains(i.Source.Text, "${") {
			next = "Check the value's type. Flux drops the quotes around a variable: to keep a number as text, set a variable `quote` to `\"` and write `${quote}${NAME}${quote}`."
		}
		return rejected(CauseInvalid, "It does not fit its schema", next)
	case status.Code == http.StatusConflict:
		return rejected(CauseInvalid, "It is tied to an older copy of the object", "Remove `metadata.resourceVersion` and `metadata.uid`.")
	case status.Code == http.StatusUnprocessableEntity && immutable.MatchString(status.Message):
		if i.valuesUnknown() {
			return &Problem{Status: StatusUnchecked, Cause: CauseValueUnknown, Message: "The Secret is immutable and the state holds no values, so it is unknown whether it changes. Check it with `--cluster mirror`."}
		}
		if i.Rerendered != nil && !fields.Equal(i.Rerendered.Object, i.Manifest.Object) {
			if i.options.Drift {
				return &Problem{Status: StatusSkipped, Cause: CauseVolatile, Message: "It is immutable and differs from one render to the next, so there is nothing to compare."}
			}
			return &Problem{Status: StatusUnchecked, Cause: CauseValueUnknown, Message: "It is immutable and renders differently each time. The real deploy may keep its values through `lookup`, which is off here."}
		}
		return rejected(CauseImmutable, "It changes a field that cannot change", "Keep the old value, or delete and recreate the object.")
	case status.Code >= http.StatusInternalServerError, status.Code == http.StatusTooManyRequests, status.Code == http.StatusRequestTimeout:
		return Explain(ctx, err)
	}
	return rejected(CauseInvalid, "The server refuses it", "Correct the manifest.")
}

// needsObject recognises a binding to a new Role, and a Pod of a new ServiceAccount.
func (i *inspection) needsObject(status metav1.Status) bool {
	if account := missingAccount.FindStringSubmatch(status.Message); account != nil {
		return i.change.has(schema.GroupKind{Kind: "ServiceAccount"}, i.ref.Namespace, account[1])
	}
	// Without `bind`, a binding to a Role that does not exist yet gets a 404 that names the binding's kind.
	return status.Code == http.StatusNotFound && status.Details != nil && strings.HasSuffix(status.Details.Kind, "rolebindings")
}

var schemaPath = regexp.MustCompile(`(?:\): |\n +)(\.\S+): `)

// refusedLine is the line of the first field that the refusal names, or 0.
func (i *inspection) refusedLine(err error) int {
	var named []string
	for _, cause := range kube.CausesOf(err) {
		named = append(named, "."+cause.Field)
	}
	if match := schemaPath.FindStringSubmatch(kube.StatusOf(err).Message); match != nil {
		named = append(named, match[1])
	}
	for _, printed := range named {
		for _, path := range fields.Locate(printed, i.Manifest.Object) {
			return i.source.LineOf(path)
		}
	}
	return 0
}
