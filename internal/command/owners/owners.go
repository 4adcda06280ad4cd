// Package owners says who owns the fields of live objects, and who fights over them.
// It needs no manifests and sends no dry run.
package owners

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/state"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// View is how owners and values are shown.
type View struct {
	Managers model.Managers
	// SafeValues withholds all but those that are hardly ever a credential.
	SafeValues bool
	Now        time.Time
	// Context is what a command calls the cluster.
	Context string
}

func (v View) identify(owner managedfields.Owner) managedfields.Manager {
	manager := v.Managers.Identify(owner)
	manager.Description = cmp.Or(manager.Alone, manager.Description)
	return manager
}

// writer describes an owner, whose last write may be unknown.
func (v View) writer(owner managedfields.Owner, wrote string) api.Writer {
	manager := v.identify(owner)
	writer := api.Writer{
		Manager: owner.Manager, Operation: owner.Operation, Subresource: owner.Subresource,
		Owner: manager.Description, OwnerClass: string(manager.Class), Time: wrote,
	}
	if at, err := time.Parse(time.RFC3339, wrote); err == nil {
		writer.Age = duration.ShortHumanDuration(max(v.Now.Sub(at), 0))
	}
	return writer
}

// sensitiveIn is the one way for a value or a field's name into a result. There is no render, and no Secret is read to
// know its copies by, so names and places decide.
func (v View) sensitiveIn(live *unstructured.Unstructured) redact.Sensitive {
	return redact.SensitiveIn(redact.Origin{
		Manifest: live, IsSecret: state.IsReleaseRecord(live), OnlySafe: v.SafeValues,
	})
}

// storedPath is where the server keeps a field. It folds a Secret's stringData into data.
func storedPath(object *unstructured.Unstructured, path fields.Path) fields.Path {
	if fields.Name(path, 0) == "stringData" && kube.KeyOf(object).GroupKind == kube.Secret {
		return append(fields.Named("data"), path[1:]...)
	}
	return path
}

// anyVersion is the owner whichever API version it wrote under.
func anyVersion(owner managedfields.Owner) managedfields.Owner {
	owner.APIVersion = ""
	return owner
}
