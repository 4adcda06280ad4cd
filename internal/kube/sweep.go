package kube

import (
	"context"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// onlyMetadata asks for metadata alone. It also accepts whole objects, since an aggregated server may know no other.
const onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

// Stored lists a collection for each kind that anyone might deploy to the namespace. With none, they span the cluster.
func (c *Catalog) Stored(namespace string) []Ref {
	return seq.Pick(seq.Unique(c.Resources, Resource.GroupKind), func(resource Resource) (Ref, bool) {
		isEvent := resource.Kind == "Event" && !MayBeCustom(resource.Group)
		return resource.Ref(namespace, ""), !resource.Virtual && !isEvent && (resource.Namespaced || namespace == "")
	})
}

// Sweep visits the metadata of a collection's objects, or of the one that the ref names, and keeps none of them.
// It gives the version from which a watch goes on.
func (c *Client) Sweep(
	ctx context.Context, ref Ref, labelSelector string, visit func(*unstructured.Unstructured),
) (version string, err error) {
	for from := ""; ; {
		request := c.request(http.MethodGet, ref.Collection()).
			SetHeader("Accept", onlyMetadata).
			Param("fieldSelector", ref.selector()).
			Param("labelSelector", labelSelector).
			Param("limit", strconv.Itoa(pageSize)).
			Param("continue", from)
		page, err := readPage(ctx, ref, request)
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			object, err := Read{Body: item}.Object(ref)
			if err != nil {
				return "", err
			}
			visit(object)
		}
		from = page.Metadata.Continue
		if from == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

func (r Ref) selector() string {
	if r.Name == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", r.Name).String()
}
