package embedded

import (
	"maps"
	"strings"

	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
)

// redactedAuditLog keeps objects' values out of the audit log. Even at the level Metadata, an event has the text of a
// refusal, which may quote the whole object, and the annotations that admission policies make from the object:
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/audit/context.go#L158
type redactedAuditLog struct{ audit.Backend }

// ProcessEvents logs copies, since the server goes on using the events.
func (l redactedAuditLog) ProcessEvents(events ...*auditinternal.Event) bool {
	var redacted []*auditinternal.Event
	for _, original := range events {
		event := original.DeepCopy()
		if event.ResponseStatus != nil {
			event.ResponseStatus.Message = ""
			event.ResponseStatus.Details = nil
		}
		maps.DeleteFunc(event.Annotations, func(key, _ string) bool {
			return !strings.HasPrefix(key, "authorization.k8s.io/")
		})
		redacted = append(redacted, event)
	}
	return l.Backend.ProcessEvents(redacted...)
}
