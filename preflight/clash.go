package preflight

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

// explainClash covers ownership trouble that the server reports as invalid and not as a conflict:
// the manifest's probe handler merged with another that someone added, for instance.
func (i *inspection) explainClash(ctx context.Context) {
	if i.result.Cause != CauseInvalid || i.live == nil || !apierrors.IsInvalid(i.refusal) {
		return
	}
	var culprits []string
	for _, cause := range kube.CausesOf(i.refusal) {
		culprits = append(culprits, i.culpritsOf(cause)...)
	}
	if len(culprits) == 0 || i.create(ctx, i.body).Err != nil {
		return
	}
	i.result.Cause, i.result.Message = CauseClash, fmt.Sprintf(
		"The manifest is valid, but not together with what the live object has: %s. The server says %s. Remove that with %s, or make Git agree with it.",
		plain.List(culprits), i.quoteServer(i.refusal), plain.Code(i.kubectl("edit")))
}

// culpritsOf lists the live fields beside the refused one that the manifest does not have.
func (i *inspection) culpritsOf(cause metav1.StatusCause) []string {
	refused := "." + cause.Field
	around := refused[:strings.LastIndex(refused, ".")]
	if item := strings.LastIndex(around, "["); cause.Type == metav1.CauseTypeFieldValueDuplicate && item >= 0 {
		around = around[:item] // the twin is another item of the list
	}
	var culprits []string
	for _, owner := range i.others() {
		if owner.Subresource != "" {
			continue
		}
		var beside []fields.Path
		for _, path := range fields.Paths(owner.Fields().Leaves()) {
			if strings.HasPrefix(fields.Position(i.live.Object, path).String(), around) && !fields.Has(i.body, path) {
				if item := fields.MissingItem(i.body, path); item != nil {
					path = item
				}
				beside = append(beside, path)
			}
		}
		for _, path := range fields.Outermost(beside) {
			culprits = append(culprits, fmt.Sprintf("%s, set by %s", plain.Code(path.String()), plain.Code(owner.Manager)))
		}
	}
	if len(culprits) == 0 && len(fields.Locate(refused, i.live.Object)) > 0 && len(fields.Locate(refused, i.body)) == 0 {
		return []string{plain.Code(refused) + ", a default that the server filled in"}
	}
	return culprits
}
