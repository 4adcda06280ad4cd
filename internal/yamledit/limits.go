package yamledit

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	yaml "gopkg.in/yaml.v3"
)

const (
	// MaxFileSize is far above the largest bundles of CRDs, which reach about 15 MB.
	MaxFileSize = 64 << 20
	// MaxEntries bounds a text's lines and commas, and apart from those its brackets and dashes.
	// Each may be a value, which costs the parser some 200 bytes.
	MaxEntries = 2_000_000

	maxAliasGrowth    = 16 << 20 // the API server takes 3 MB a request
	aliasLimitMessage = "its aliases expand past the limit of 16 MB, or refer to themselves. Write the values out."
	// nodeSize is what a value counts for, beyond its text.
	nodeSize = 32
)

// ErrTooManyEntries is for a text whose Entries pass the limit.
var ErrTooManyEntries = fmt.Errorf("it has more than the limit of %d lines and commas, or brackets and dashes; "+
	"split it into smaller files", MaxEntries)

// Entries is about the most values that the text could hold.
func Entries(text string) int {
	count := func(mark string) int { return strings.Count(text, mark) }
	return max(count(",")+max(count("\n"), count("\r")), count("[")+count("{")+count("- "))
}

var anchor = regexp.MustCompile(`&[\w-]+`)

// MeasureAliases says how much the document's aliases add, without expanding them, or that it is too much.
// The decoder's own guard counts nodes, and so lets one long string be repeated without end.
func (d *Document) MeasureAliases() (growth int, failure *Error) {
	if d.measured || !strings.Contains(d.Text, "*") || !anchor.MatchString(d.Text) {
		return 0, nil
	}
	const beyond = maxAliasGrowth + 1
	sizes := map[*yaml.Node]int{}
	var measure func(node *yaml.Node) int
	measure = func(node *yaml.Node) int {
		if node.Alias != nil {
			size := cmp.Or(sizes[node.Alias], beyond) // an anchor has no size yet while we are inside it
			growth = min(growth+size, beyond)
			return size
		}
		size := len(node.Value) + nodeSize
		for _, child := range node.Content {
			size = min(size+measure(child), beyond)
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	measure(cmp.Or(d.Parse().root, &yaml.Node{}))
	if growth == beyond {
		return 0, &Error{d.FirstLine(), aliasLimitMessage}
	}
	d.measured = true
	return growth, nil
}
