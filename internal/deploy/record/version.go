package record

import (
	"bytes"
	"context"
	"encoding/json"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

const versionPointer = "/metadata/resourceVersion"

// withVersionOf gives a write that names the resourceVersion which its sender was shown, with the sandbox's own in its
// place. A copy of an object has another version and another uid than its original.
func withVersionOf(
	ctx context.Context, stage *cluster.Stage, ref kube.Ref, write kube.Write, shown kube.Read,
) kube.Write {
	body, isEncoded := write.Body.(json.RawMessage)
	if !isEncoded || !bytes.Contains(body, []byte("resourceVersion")) {
		return write
	}
	var content any
	if utiljson.Unmarshal(body, &content) != nil {
		return write
	}
	holder, name := fields.Or[map[string]any](content, nil, "metadata"), "resourceVersion"
	for _, operation := range fields.Items(content) {
		if fields.Or(operation, "", "path") == versionPointer {
			holder, name = fields.Or[map[string]any](operation, nil), "value"
		}
	}
	if version := shown.Version(); version == "" || holder[name] != version {
		return write
	}
	holder[name] = stage.Server.Read(ctx, ref).Version()
	delete(holder, "uid")           // which a server takes for a condition too
	body, _ = json.Marshal(content) // it was JSON before
	write.Body = body
	return write
}
