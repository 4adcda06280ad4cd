package deploy

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// exportFields tie a manifest that was saved from a cluster to one object, at one moment.
var exportFields = []fields.Path{
	fields.Named("metadata", "managedFields"),
	fields.Named("metadata", "resourceVersion"),
	fields.Named("metadata", "uid"),
}

// withoutExportFields drops the exportFields, so that an audit's deploy gets as far as comparing owners.
// The audit then also gets the same answer from a cluster and from its copy, whose objects have other uids.
func withoutExportFields(object *model.Object) *model.Object {
	reduced, _ := fields.Without(object.Manifest.Object, exportFields)
	plain := *object
	plain.Manifest = &unstructured.Unstructured{Object: reduced}
	return &plain
}

// refusedExportFields are the exportFields for which the server would refuse the record.
// The server accepts a resourceVersion or a uid that equals the live one.
func refusedExportFields(record, live *unstructured.Unstructured) []fields.Path {
	return seq.Where(exportFields, func(path fields.Path) bool {
		value := fields.At(record, path)
		text, isText := value.(string)
		return value != nil && (!isText || (text != "" && text != fields.At(live, path)))
	})
}

// exportCorrection is the refusal that withoutExportFields has spared the record, if there is one.
func (p Probe) exportCorrection(o *observation) []model.Correction {
	refused := refusedExportFields(p.entry.exported, p.Original(&o.Change))
	if len(refused) == 0 {
		return nil
	}
	problem := message.RecordIsExport.With(message.Evidence{Names: seq.Map(refused, fields.Path.String)})
	return []model.Correction{{Problem: problem, Fields: refused}}
}
