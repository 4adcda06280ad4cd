package diff

import (
	"regexp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

var (
	// versionKey leaves out the bare label `version`, by which Istio routes traffic.
	versionKey  = regexp.MustCompile(`(?i)^(helm\.sh/)?chart$|/version$|(^|/)(app|chart)[-_]?version$`)
	checksumKey = regexp.MustCompile(`(?i)checksum|(^|[/._-])(hash|sha\d*(sum)?)($|[/._-])`)
)

// noiseClass is empty for a change that a reviewer should read.
func (d comparison) noiseClass(each fields.Difference) api.NoiseClass {
	path := each.Path
	section, key := fields.Name(path, -2), fields.Name(path, -1)
	isMetadata := fields.Name(path, -3) == "metadata" && (section == "labels" || section == "annotations")
	_, rule := d.Unit.Rule(api.ActionNoise, d.Key(), path)
	switch {
	case d.isDefault(each):
		return api.NoiseDefault
	case isMetadata && versionKey.MatchString(key):
		return api.NoiseVersionLabel
	case isMetadata && checksumKey.MatchString(key):
		return api.NoiseChecksum
	case d.Ref.GroupKind() == kube.CRD && key == "description":
		return api.NoiseDescription
	case rule > 0:
		return api.NoiseRule
	}
	return ""
}

// isDefault is true of a value that the server has filled in, and that comes or goes with something that Git states.
// A stated value that goes back to its default is a real change.
func (d comparison) isDefault(each fields.Difference) bool {
	switch {
	case each.IsOrder || d.isStated(each.Path):
		return false
	case each.Before == nil:
		// No server adds an item to a list by default, so a webhook has added it.
		return fields.MissingItem(d.Sent, each.Path) == nil
	}
	return each.After == nil && !d.wasStated(each.Former)
}

func (d comparison) isStated(path fields.Path) bool {
	return d.asText || d.States(path) || fields.Has(d.stated.Object, path)
}

// drawnValue stands in for an address or a port that the real deploy will draw anew, whatever the check has drawn.
const drawnValue = "(chosen by the cluster)"

var drawnField = regexp.MustCompile(`^\.spec\.(clusterIPs?|healthCheckNodePort|ports\[.*]\.nodePort)$`)

func (d comparison) isDrawn(each fields.Difference) bool {
	if each.After == nil || d.Ref.GroupKind() != kube.Service || !drawnField.MatchString(each.Path.String()) {
		return false
	}
	followsAddress := fields.Name(each.Path, -1) == "clusterIPs" && d.isStated(fields.Named("spec", "clusterIP"))
	return !d.isStated(each.Path) && !followsAddress
}

// repeatsUID is true of the labels in which a server repeats a Job's uid. Like the uid, they are not compared.
func (d comparison) repeatsUID(each fields.Difference) bool {
	return d.to.GetUID() != "" && each.After == string(d.to.GetUID())
}

// wasStated reports whether someone has set the live value of a field, as far as any record shows.
func (d comparison) wasStated(path fields.Path) bool {
	hasManifest := d.base != nil || d.Treatment.Previous != nil
	switch {
	case d.base != nil && fields.Has(d.base.Object, path), fields.Has(d.Treatment.Previous, path):
		return true
	case d.IsSecret() || len(d.Owners) == 0: // a Secret has no defaults, and an object with no owners no record
		return true
	case slices.ContainsFunc(d.Unowned, func(lost fields.Path) bool { return fields.HasPrefix(path, lost) }):
		return true
	}
	for _, owner := range d.Owners {
		switch {
		case !fields.Overlaps(owner.Fields(), path):
		case slices.Contains(d.Others, owner) || !hasManifest:
			return true
		// Its own entry also has the defaults that came with a patch, and those inside a value that is owned whole.
		case owner == d.AppliedBefore() && owner.Fields().Has(path):
			return true
		}
	}
	return false
}
