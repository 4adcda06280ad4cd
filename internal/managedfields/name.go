package managedfields

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

var (
	word = regexp.MustCompile(`[a-z0-9]+`)
	// commonWords are in the names of too many programs, labels and API groups to tell one from another.
	commonWords = strings.Fields(`addon agent api app application apply client cloud cluster com config control
		controller core ctl daemon deploy deployer deployment dev http job k8s kube kubectl kubernete main manager
		net node operator org patch platform pod server service system tool update webhook worker`)
)

// TellingWords are those of a name that set it apart, in lower case and in the singular.
func TellingWords(name string) []string {
	return seq.Pick(word.FindAllString(strings.ToLower(name), -1), func(each string) (string, bool) {
		each = strings.TrimSuffix(each, "s")
		return each, len(each) >= 3 && !slices.Contains(commonWords, each)
	})
}

// IsNamedIn reports whether a text, such as an annotation's key or an API group, has a telling word of the
// manager's name.
func IsNamedIn(manager, text string) bool {
	words := TellingWords(text)
	return slices.ContainsFunc(TellingWords(manager), func(own string) bool {
		// Names are often run together, but a short word turns up inside others by chance.
		return slices.ContainsFunc(words, func(other string) bool {
			return other == own || (len(own) >= 6 && strings.Contains(other, own))
		})
	})
}
