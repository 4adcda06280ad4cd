package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/imagename"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// images are those in the object's spec that change. Those of a unit's declaration are reported with its objects.
func (d comparison) images() []finding.Image {
	kind := d.Ref.GroupKind()
	if kind == kube.CRD || known.Keeper(kind) != nil {
		return nil
	}
	differences, from := d.differences, d.from
	if from == nil {
		from = &unstructured.Unstructured{}
		differences = fields.Compare(nil, map[string]any{"spec": d.to.Object["spec"]}, managedfields.Recorded())
	}
	return seq.Pick(differences, func(each fields.Difference) (finding.Image, bool) {
		if fields.Name(each.Path, 0) != "spec" || fields.Name(each.Path, -1) != "image" {
			return finding.Image{}, false
		}
		values := d.Sensitive.Difference(from, d.to, each)
		before, _ := values.Live.Content().(string)
		after, _ := values.Proposed.Content().(string)
		holder := each.Path[:len(each.Path)-1]
		name := fields.Or(cmp.Or(fields.At(d.to, holder), fields.At(from, holder)), "", "name")
		return finding.Image{
			Container: d.Sensitive.Name(name), Values: values,
			Major: isMajorImage(before, after), Earlier: d.isEarlier(each),
		}, before+after != ""
	})
}

func isMajorImage(before, after string) bool {
	former, later := imagename.Parse(before), imagename.Parse(after)
	lastName := func(repository string) string { return repository[strings.LastIndex(repository, "/")+1:] }
	return lastName(former.Repository) == lastName(later.Repository) && isMajor(former.Tag, later.Tag)
}

// version is a major number of up to three digits, alone or before more. A year, a build or a hash is none.
var version = regexp.MustCompile(`^v?(?:(\d{1,3})\.\d|(\d{1,2})(?:$|-))`)

func isMajor(before, after string) bool {
	former, later := version.FindStringSubmatch(before), version.FindStringSubmatch(after)
	if former == nil || later == nil {
		return false
	}
	was, _ := strconv.Atoi(former[1] + former[2]) // the pattern has only digits there
	is, _ := strconv.Atoi(later[1] + later[2])
	return was != is
}

var (
	chartLabel     = kube.Label("helm.sh/chart")
	chartInItsText = regexp.MustCompile(`^(.+?)-(v?\d+\.\d+.*)$`)
)

// charts reads the label by which most charts name themselves. It also shows a subchart, and a chart that another
// program has rendered.
func (d comparison) charts() []api.Chart {
	label := seq.First(d.differences, func(each fields.Difference) bool { return each.Path.Equals(chartLabel.Path()) })
	if label.Path == nil || d.isEarlier(label) {
		return nil
	}
	read := func(value redact.Value) []string {
		return chartInItsText.FindStringSubmatch(strings.ReplaceAll(value.String(), "_", "+"))
	}
	values := d.Sensitive.Difference(d.from, d.to, label)
	former, later := read(values.Live), read(values.Proposed)
	if former == nil || later == nil || former[1] != later[1] {
		return nil
	}
	return []api.Chart{chart(later[1], former[2], later[2])}
}

func chart(name, before, after string) api.Chart {
	return api.Chart{Name: name, Before: before, After: after, Major: isMajor(before, after)}
}

// Charts gives the unit's own chart if its version changes, and then those that its objects show.
func Charts(u *model.Unit, objects []finding.Object) []api.Chart {
	var charts []api.Chart
	if former := cmp.Or(u.Base, &model.Unit{}).Chart; former != nil && u.Chart != nil {
		if former.Name == u.Chart.Name && former.Version != u.Chart.Version {
			charts = []api.Chart{chart(former.Name, former.Version, u.Chart.Version)}
		}
	}
	labelled := seq.Flat(objects, func(object finding.Object) []api.Chart { return object.Effects.Charts })
	return seq.Unique(slices.Concat(charts, labelled), func(each api.Chart) string { return each.Name })
}
