package render

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// HasValues reports whether the deploy gives the chart any values.
func (c *Chart) HasValues() bool { return len(c.values) > 0 }

func copyOf(values map[string]any) map[string]any {
	copied, _ := redact.Placeholders(values, "", func(_, _ string) bool { return true }).(map[string]any)
	return copied
}

// Reusing is the chart with its values laid over a release's, and withDefaults with that release's defaults too.
// Helm keeps those in a Secret, so each value counts as secret unless it is shown anyway, by the chart or by an object
// of the release that is no Secret.
// See reuseValues in https://github.com/helm/helm/blob/v4.3.2/pkg/action/upgrade.go
func (c *Chart) Reusing(record *model.ReleaseRecord, withDefaults bool) *model.Chart {
	over := func(chart *Chart, given, defaults map[string]any) *Chart {
		changed := chart.With(commonutil.CoalesceTables(copyOf(chart.values), copyOf(given)))
		changed.skipSchema = chart.skipSchema
		if withDefaults {
			changed.defaults = commonutil.MergeTables(copyOf(given), copyOf(defaults))
		}
		return changed
	}
	notSecrets := seq.Where(record.Manifests, func(manifest *unstructured.Unstructured) bool {
		return kube.KeyOf(manifest).GroupKind != kube.Secret
	})
	public, _ := json.Marshal(notSecrets) // they were JSON before
	if loaded, err := c.load(); err == nil {
		anyChart(loaded, func(each *helmchart.Chart) bool {
			own, _ := json.Marshal(each.Values)
			public = append(public, own...)
			for _, file := range each.Templates {
				public = append(public, file.Data...)
			}
			return false
		})
	}
	mask := func(values map[string]any) map[string]any {
		masked, _ := redact.Placeholders(values, "", func(key, text string) bool {
			if redact.IsCredential(key, text) {
				return c.credentials.Has(text) && c.masked == nil
			}
			quoted, _ := json.Marshal(text) // a string always encodes
			isPublic := bytes.Contains(public, []byte(strings.Trim(string(quoted), `"`)))
			return isPublic && !c.options.Guard.HoldsLongSecret(text)
		}).(map[string]any)
		return masked
	}
	c.options.Guard.LearnValues(record.Values)
	reusing, masked := over(c, record.Values, record.Defaults), c
	if c.masked != nil {
		masked = c.masked
	}
	masked = over(masked, mask(record.Values), mask(record.Defaults))
	masked.skipSchema = true
	hidesNothing := c.masked == nil &&
		reflect.DeepEqual(masked.values, reusing.values) &&
		reflect.DeepEqual(masked.defaults, reusing.defaults)
	if !hidesNothing {
		reusing.masked = masked
	}
	return reusing.ForUnit()
}
