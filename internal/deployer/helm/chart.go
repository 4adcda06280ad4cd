package helm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file hands Helm objects that are rendered already. Helm reads only the head of each document, to sort them and
// to find the hooks. So a document has just that and a number, by which the client builds the whole object.

// stub stands for an item, or for its manifest in the last revision.
type stub struct {
	item     *deployer.Item
	previous *unstructured.Unstructured
}

// head is the document of a stub.
type head struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string         `json:"name"`
		Annotations map[string]any `json:"annotations,omitempty"`
	} `json:"metadata"`
	Stub int `json:"stub"`
}

// chartOf is a chart that renders to the items.
func (c *client) chartOf(items []*deployer.Item) *chartv2.Chart {
	stubOf := func(item *deployer.Item) stub { return stub{item: item} }
	crds, templates := seq.Split(items, isChartCRD)
	chart := &chartv2.Chart{
		Metadata:  &chartv2.Metadata{APIVersion: chartv2.APIVersionV2, Name: "rendered", Version: "0.0.0"},
		Templates: []*common.File{{Name: "templates/all.yaml", Data: []byte(`{{ .Files.Get "all" }}`)}},
		Files:     []*common.File{{Name: "all", Data: []byte(c.textOf(seq.Map(templates, stubOf)))}},
	}
	if crds = slices.DeleteFunc(crds, c.hasEnded); len(crds) > 0 {
		text := c.textOf(seq.Map(crds, stubOf))
		chart.Files = append(chart.Files, &common.File{Name: "crds/all.yaml", Data: []byte(text)})
	}
	return chart
}

func (c *client) textOf(stubs []stub) string {
	var text strings.Builder
	for _, each := range stubs {
		manifest := each.item.Manifest
		document := head{APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Stub: c.number(each)}
		document.Metadata.Name = manifest.GetName()
		if each.item.IsListItem {
			document.Kind = "List"
		} else if each.previous == nil {
			document.Metadata.Annotations = annotationsThatCount(manifest)
		}
		encoded, _ := json.Marshal(document) // it was JSON before
		fmt.Fprintf(&text, "---\n%s\n", encoded)
	}
	return text.String()
}

// annotationsThatCount are Helm's own, and those that it cannot read since they are no plain values.
func annotationsThatCount(manifest *unstructured.Unstructured) map[string]any {
	annotations := maps.Clone(fields.Or[map[string]any](manifest.Object, nil, "metadata", "annotations"))
	maps.DeleteFunc(annotations, func(key string, value any) bool {
		return !strings.HasPrefix(key, "helm.sh/") && (value == nil || fields.IsScalar(value))
	})
	return annotations
}

func (c *client) number(of stub) int {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.stubs = append(c.stubs, of)
	return len(c.stubs) - 1
}

func (c *client) stubOf(info *resource.Info) stub {
	c.lock.Lock()
	defer c.lock.Unlock()
	number, _ := strconv.Atoi(info.Source) // infoOf wrote it
	return c.stubs[number]
}

// Build gives the objects of the documents. One that Helm cannot decode, or whose kind the cluster lacks by now,
// is refused and left out.
func (c *client) Build(text io.Reader, _ bool) (built helmkube.ResourceList, err error) {
	content, err := io.ReadAll(text)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(content) {
		var document head
		if !bytes.HasPrefix(line, []byte("{")) {
			continue
		} else if err := json.Unmarshal(line, &document); err != nil {
			return nil, err
		}
		info := c.infoOf(document.Stub)
		each := c.stubOf(info)
		if each.previous != nil {
			built = append(built, info)
		} else if err := each.item.DecodeMetadata(); err != nil {
			c.end(each.item)
			c.deploy.Done(each.item, err)
		} else if !c.deploy.Serves(each.item) {
			c.end(each.item)
			c.deploy.Unserved(each.item)
		} else {
			built = append(built, info)
		}
	}
	return built, nil
}

func (c *client) infosOf(items []*deployer.Item) helmkube.ResourceList {
	return seq.Map(items, func(item *deployer.Item) *resource.Info { return c.infoOf(c.number(stub{item: item})) })
}

func (c *client) infoOf(number int) *resource.Info {
	each := c.stubOf(&resource.Info{Source: strconv.Itoa(number)})
	ref, content := each.item.Ref, each.item.Body
	if each.previous != nil {
		// The refusal of a version that is gone is reported once, for the whole release.
		if kind := each.previous.GroupVersionKind(); !c.deploy.LacksKind(kind) {
			ref.Version = kind.Version
		}
		content = deployer.NewItem(model.Object{Manifest: each.previous}, ref).Body
	}
	info := c.deploy.Info(each.item, ref, content)
	info.Source = strconv.Itoa(number)
	return info
}
