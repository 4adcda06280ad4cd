package model

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

func TestSelection(t *testing.T) {
	names := []string{"Kustomization/flux-system/apps", "HelmRelease/shop/web", "HelmRelease/shop/webhook", "HelmRelease/blog/web"}
	for _, test := range []struct {
		selection Selection
		want      []int
	}{
		{nil, []int{0, 1, 2, 3}},
		{Selection{"web"}, []int{1, 3}},
		{Selection{"eb"}, nil},
		{Selection{"shop/*", "apps"}, []int{0, 1, 2}},
		{Selection{"!web"}, []int{0, 2}},
		{Selection{"!webhook", "shop/*"}, []int{1}},
	} {
		got := seq.Where([]int{0, 1, 2, 3}, func(index int) bool { return test.selection.Has(names[index]) })
		if !slices.Equal(got, test.want) {
			t.Errorf("%q selects %v, want %v", test.selection, got, test.want)
		}
	}
}

func TestSplitLosesNoUnit(t *testing.T) {
	// One name is the end of another, and the last two are not known when the shares are dealt.
	all := []string{"Release/a/web", "prod/Release/a/web", "Release/a/db", "Release/b/web", "Release/b/db", "Release/a/late", "Release/b/late"}
	for _, whole := range []Selection{nil, {"a/*"}, {"!db"}} {
		known := seq.Where(all[:5], whole.Has)
		for count := 1; count <= 6; count++ {
			t.Run(fmt.Sprint(whole, count), func(t *testing.T) {
				shares := whole.Split(known, count)
				if len(shares) != min(count, len(known)) {
					t.Errorf("got %d shares", len(shares))
				}
				for _, name := range all {
					if got := slices.ContainsFunc(shares, func(share Selection) bool { return share.Has(name) }); got != whole.Has(name) {
						t.Errorf("%s is in a share: %t, of %q", name, got, shares)
					}
				}
			})
		}
	}
}
