package follow

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// view is the World of one unit. It remembers each answer, so that the unit is read again only when one has changed.
type view struct {
	*walk
	of        id
	cluster   string
	elsewhere bool
	paths     *deployer.Paths
	// mayAsk lets it read the cluster before the walk does. outer is the view that this one is the Before of.
	mayAsk  bool
	outer   *view
	answers []func() (same bool)
	// hasReadCluster is set once it has been given a live object that a render may take values from: a ConfigMap or a
	// declaration. What comes from a Secret is masked in any case.
	hasReadCluster atomic.Bool
}

func remember[Answer any](v *view, ask func() Answer) Answer {
	answer, keeper := ask(), cmp.Or(v.outer, v)
	keeper.answers = append(keeper.answers, func() bool { return reflect.DeepEqual(answer, ask()) })
	return answer
}

func (v *view) holds() bool {
	return !slices.ContainsFunc(v.answers, func(same func() bool) bool { return !same() })
}

func (v *view) Repository() *render.Repository { return v.repository }
func (v *view) Paths() *deployer.Paths         { return v.paths }

func (v *view) Variables() map[string]string {
	if v.paths != nil { // each commit's config file has its own
		return v.paths.Variables
	}
	return v.root.Variables
}

func (v *view) Mapped(alias string) bool  { return v.Clusters.Mapped(alias) }
func (v *view) Purpose() deployer.Purpose { return v.Options.Purpose }

func (v *view) Before() deployer.World {
	if v.before == nil {
		return nil
	}
	return &view{walk: v.before, cluster: v.cluster, elsewhere: v.elsewhere, outer: v}
}

func (v *view) Rendered(key kube.Key) model.Object {
	return remember(v, func() model.Object { return v.index[id{v.cluster, key}].Object })
}

func (v *view) AllRendered(kind schema.GroupKind) []model.Object {
	return remember(v, func() (objects []model.Object) {
		for which, found := range v.index {
			if which.cluster == v.cluster && which.GroupKind == kind {
				objects = append(objects, found.Object)
			}
		}
		slices.SortFunc(objects, func(a, b model.Object) int {
			return cmp.Compare(kube.KeyOf(a.Manifest).String(), kube.KeyOf(b.Manifest).String())
		})
		return objects
	})
}

// Removed reports whether the change removes an object that the base has. It is false if the unit that had the
// object has not been rendered this time. It is also false for that unit itself, which has the object until it prunes.
func (v *view) Removed(key kube.Key) bool {
	return v.before != nil && remember(v, func() bool {
		had := v.before.index[id{v.cluster, key}].by
		if had == nil || had.id == v.of || v.index[id{v.cluster, key}].by != nil {
			return false
		}
		for had.parent != nil && v.byID[had.id] == nil {
			had = had.parent
		}
		now := v.byID[had.id]
		if now == nil || now.problem() != nil {
			return false
		}
		hasObjects := now.isRendered || now.given != nil
		return hasObjects && render.FirstProblem(now.rendered.Preview) == nil
	})
}

func (v *view) Live(ctx context.Context, key kube.Key) model.Lookup {
	if v.elsewhere || !remember(v, func() bool { return v.mayAsk || v.asksLive }) {
		return model.Lookup{Problem: message.NoCluster.Problem()}
	}
	found := v.Clusters.LookUp(ctx, v.cluster, key)
	if found.Object != nil && (key.GroupKind == kube.ConfigMap || v.of == id{}) {
		v.hasReadCluster.Store(true)
	}
	return found
}

func (v *view) Look(ctx context.Context, kind schema.GroupVersionKind, namespace, name, selector string) model.Found {
	if v.elsewhere {
		return model.Found{Problem: message.NoCluster.Problem()}
	}
	found := v.Clusters.Look(ctx, v.cluster, kind, namespace, name, selector)
	if len(found.Objects) > 0 && v.Follower.Declares(kind.GroupKind()) {
		v.hasReadCluster.Store(true)
	}
	return found
}

func (v *view) Capabilities(ctx context.Context, alias string) *kube.Catalog {
	if v.elsewhere || (alias != "" && !v.Mapped(alias)) {
		return nil
	}
	return v.Clusters.Capabilities(ctx, cmp.Or(alias, v.cluster))
}

// Written is asked only for findings, when the walk is over.
func (v *view) Written(key kube.Key) (files []render.Written) {
	for n := v.index[id{v.cluster, key}].by; n != nil; n = n.parent {
		files = append(files, n.rendered.Written...)
		if n.given != nil {
			files = append(files, writtenAt(v.index[id{v.cluster, key}].Source))
		} else if n.standalone != nil || n.paths != nil {
			files = append(files, writtenAt(n.declared.Source))
		}
	}
	if own := v.byID[id{v.cluster, key}]; own != nil && (own.standalone != nil || own.paths != nil) {
		files = append(files, writtenAt(own.declared.Source))
	}
	return files
}

func writtenAt(from api.Source) render.Written {
	return render.Written{Shown: from.File, Text: strings.Repeat("\n", max(from.TextLine-1, 0)) + from.Text}
}

func (v *view) MaskedVariables() map[string]string { return v.root.Flags.Mask(v.root.Variables) }
