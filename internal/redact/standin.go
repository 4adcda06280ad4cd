package redact

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// StandIn starts each text that a snapshot has in the place of a hidden one. A number follows it, which is the same
// for equal texts, so that they still compare as they did.
const StandIn = "withheld-value-"

// encodedStandIn starts a stand-in in a field that must be base64. StandIn's length divides by three.
var encodedStandIn = base64.StdEncoding.EncodeToString([]byte(StandIn))

// IsStandIn reports whether a text is a stand-in, or has one in it.
func IsStandIn(text string) bool {
	return strings.Contains(text, StandIn) || strings.HasPrefix(text, encodedStandIn)
}

// HasStandIn looks through a value's keys and texts.
func HasStandIn(value any) (has bool) {
	eachValue(value, "", func(key, text string) { has = has || IsStandIn(key) || IsStandIn(text) })
	return has
}

// IsReplaced reports whether a snapshot has a stand-in for a field of the live object, or for a part of its path.
func IsReplaced(live *unstructured.Unstructured, path fields.Path) bool {
	return slices.ContainsFunc(seq.Flat(path, namesIn), IsStandIn) || HasStandIn(fields.At(live, path))
}
