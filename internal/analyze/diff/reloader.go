package diff

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file has the annotations of Stakater's Reloader, under their default names:
// https://github.com/stakater/Reloader/blob/655a2b38/pkg/common/common.go

const reloaderGroup = "reloader.stakater.com/"

// reloader is a workload's annotations for Reloader, and those of its Pod template.
type reloader struct{ own, ofPods map[string]string }

func reloaderOf(workload *unstructured.Unstructured) reloader {
	pick := func(holder any) (picked map[string]string) {
		for key, value := range fields.Or[map[string]any](holder, nil, "metadata", "annotations") {
			if text, isText := value.(string); isText && strings.Contains(key, reloaderGroup) {
				if picked == nil {
					picked = map[string]string{}
				}
				picked[key] = text
			}
		}
		return picked
	}
	return reloader{pick(workload.Object), pick(fields.At(workload, template))}
}

func (r reloader) namesAny() bool {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(r.own)), maps.Keys(r.ofPods))
	return slices.ContainsFunc(keys, func(key string) bool { return strings.HasSuffix(key, "/reload") })
}

// reloads reports whether Reloader restarts the workload for the edit. isUsed is set if its Pods use the object.
func (r reloader) reloads(edit *ConfigEdit, isUsed bool) bool {
	kind := strings.ToLower(edit.Kind)
	auto, search := reloaderGroup+"auto", reloaderGroup+"search"
	autoForKind, byName := kind+"."+reloaderGroup+"auto", kind+"."+reloaderGroup+"reload"

	says := r.ofPods
	isStated := func(key string) bool {
		_, has := r.own[key]
		return has
	}
	if slices.ContainsFunc([]string{auto, search, autoForKind, byName}, isStated) {
		says = r.own
	}
	isOn := func(key string) bool {
		on, _ := strconv.ParseBool(says[key]) // Reloader takes any other text for false
		return on
	}
	matchesName := func(pattern string) bool {
		matches, _ := regexp.MatchString("^"+pattern+"$", edit.Name) // it passes over a malformed pattern
		return matches
	}
	switch excluded := listed(r.own[kind+"s.exclude."+reloaderGroup+"reload"]); {
	case edit.isIgnoredByReloader || slices.Contains(excluded, edit.Name):
		return false
	case slices.ContainsFunc(listed(says[byName]), matchesName):
		return true
	}
	return isUsed && (isOn(auto) || isOn(autoForKind) || (says[search] == "true" && edit.matchesSearch))
}

func listed(annotation string) []string {
	return seq.Map(strings.Split(annotation, ","), strings.TrimSpace)
}

func saysTrue(object *unstructured.Unstructured, name string) bool {
	return kube.Annotation(reloaderGroup+name).On(object) == "true"
}
