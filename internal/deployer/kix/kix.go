// Package kix is Kix, which builds manifests from Nix.
package kix

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/message"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Deployer is `kix deploy`.
var Deployer = kix{deployer.Plain{Name: "kix", Title: "Kix", Manager: "kix", ForcesAll: true, Generates: true, Renderers: []api.Renderer{""}}}

var ceded = deployer.Annotation("kix.run/cede-fields")

type kix struct{ deployer.Plain }

// hasTwoKeys is true inside a list item with two keys, whose comma Kix takes for a separator.
func hasTwoKeys(path fields.Path) bool {
	return slices.ContainsFunc(path, func(element fieldpath.PathElement) bool { return element.Key != nil && len(*element.Key) > 1 })
}

func (kix) Ignores(object deployer.Object, path fields.Path) (bool, message.Code) {
	patterns := strings.Split(ceded.On(object.Manifest), ",")
	covered := fields.Covered(path, patterns...) || fields.Covered(fields.Position(object.Manifest.Object, path), patterns...)
	if covered && hasTwoKeys(path) {
		return false, message.TwoKeysNotCeded
	}
	return covered, message.Code{}
}

func (kix) Cede(object deployer.Object, paths []fields.Path) []message.Remedy {
	if slices.ContainsFunc(paths, hasTwoKeys) {
		return nil
	}
	added, list := seq.Map(paths, func(path fields.Path) string { return strings.TrimPrefix(path.String(), ".") }), ""
	for _, entry := range append(strings.Split(ceded.On(object.Manifest), ","), added...) {
		if entry := strings.TrimSpace(entry); entry != "" {
			list += strings.ReplaceAll(strconv.Quote(entry), "${", `\${`) + " "
		}
	}
	return []message.Remedy{message.CedeInKix.With(message.Evidence{Snippet: "ownership.cede = [ " + list + "];"})}
}

func (kix) Force(deployer.Object) message.Evidence {
	return message.Evidence{Snippet: "kix deploy --force-conflicts"}
}
