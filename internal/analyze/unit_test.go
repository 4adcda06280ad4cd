package analyze

import (
	"fmt"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/finding"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

func TestHazardsAcrossObjects(t *testing.T) {
	web := model.Object{Manifest: situation{}.Object(t, "spec: {}", ""), Source: api.Source{File: "web.yaml"}}
	password := model.Object{Manifest: situation{Kind: "Secret"}.Object(t, "type: Opaque", "")}
	forced := situation{Forced: true}
	for name, each := range map[string]struct {
		situation
		objects, related []model.Object
		status           api.Status
		want             string
	}{
		"one name under two kinds":       {objects: []model.Object{web, password}, want: "[[] []]"},
		"an object defined twice":        {objects: []model.Object{web, password, web}, want: "[[] [] [duplicate]]"},
		"a twin that is not checked":     {objects: []model.Object{web}, related: []model.Object{web}, want: "[[duplicate]]"},
		"a force that takes nothing":     {situation: forced, objects: []model.Object{web, password}, want: "[[needless-force] []]"},
		"a force that takes a field":     {situation: forced, objects: []model.Object{web}, status: api.StatusConflict, want: "[[]]"},
		"a force that may take one":      {situation: forced, objects: []model.Object{web}, status: api.StatusUnchecked, want: "[[]]"},
		"a force over more than we sent": {situation: forced, objects: []model.Object{password}, related: []model.Object{web}, want: "[[]]"},
	} {
		t.Run(name, func(t *testing.T) {
			u := each.Unit(each.objects...)
			u.Related = each.related
			objects := seq.Map(each.objects, func(object model.Object) finding.Object {
				manifest := object.Manifest
				place := finding.Place{APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Namespace: "shop", Name: "web"}
				return finding.Object{Place: place, Status: each.status}
			})
			codes := make([][]string, len(objects))
			for index, hazards := range Unit(u, objects) {
				codes[index] = seq.Map(hazards, func(hazard *finding.Finding) string { return hazard.Code })
			}
			if got := fmt.Sprint(codes); got != each.want {
				t.Errorf("got %s, want %s", got, each.want)
			}
		})
	}
}
