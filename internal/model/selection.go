package model

import (
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Selection is the values of --unit. One that starts with ! takes units out.
type Selection []string

// Has matches each pattern against a unit's name, and against each end of the name that follows a slash.
// If no pattern adds units, the selection starts from all units.
func (s Selection) Has(name string) bool {
	matches := func(pattern string) bool {
		pattern = strings.TrimPrefix(pattern, "!")
		return fields.MatchName(pattern, name) || fields.MatchName("*/"+pattern, name)
	}
	excluding, adding := seq.Split(s, func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
	return (len(adding) == 0 || slices.ContainsFunc(adding, matches)) && !slices.ContainsFunc(excluding, matches)
}

// Split deals the named units of the selection into at most count shares. The last is all that the others do not have,
// so it also gets the units that show only with a cluster or a fetched chart.
func (s Selection) Split(names []string, count int) []Selection {
	shares := make([]Selection, max(min(count, len(names)), 1))
	rest := slices.Clone(s)
	if len(rest) == 0 {
		rest = Selection{"*"}
	}
	for index, name := range names {
		if share := index % len(shares); share < len(shares)-1 {
			shares[share], rest = append(shares[share], name), append(rest, "!"+name)
		}
	}
	shares[len(shares)-1] = rest
	return shares
}
