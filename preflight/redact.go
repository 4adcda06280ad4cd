package preflight

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/ownership/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
)

func (i *inspection) isSecret() bool { return i.ref.GroupKind() == kube.Secret }

// valuesUnknown reports whether the live object is a Secret with placeholders for values.
func (i *inspection) valuesUnknown() bool {
	return i.isSecret() && i.live != nil && i.options.Copy != nil && i.options.Copy.SecretsRedacted
}

// isSecretValue counts annotations too: several tools keep a copy of the whole Secret in one.
func (i *inspection) isSecretValue(path fields.Path) bool {
	return i.isSecret() && fields.Name(path, 0) != "type" && fields.Name(path, 0) != "immutable" && !fields.HasPrefix(path, fields.Named("metadata", "labels"))
}

// storedPath is where the server keeps a field. It folds a Secret's stringData into data.
func (i *inspection) storedPath(path fields.Path) fields.Path {
	if i.isSecret() && fields.Name(path, 0) == "stringData" {
		return append(fields.Named("data"), path[1:]...)
	}
	return path
}

// values is the only way in which a field's value enters a result.
func (i *inspection) values(path fields.Path, live, proposed any) Values {
	switch {
	case i.live == nil, i.valuesUnknown() && i.isSecretValue(path):
		return Values{ValueState: ValueUnknown}
	case !i.mayShow(path, live) || !i.mayShow(path, proposed):
		return Values{ValueState: ValueRedacted}
	}
	return Values{Live: live, Proposed: proposed, ValueState: ValueKnown}
}

func (i *inspection) mayShow(path fields.Path, value any) bool {
	if i.isSecretValue(path) {
		return false
	}
	if !i.options.SafeValues {
		return true
	}
	switch value := value.(type) {
	case nil, bool, int64, float64:
		return true
	case string:
		// A ConfigMap may have a key called image, and a PIN parses as a quantity, so the place decides.
		if fields.Name(path, 0) != "spec" {
			return false
		}
		_, err := resource.ParseQuantity(value)
		return fields.Name(path, -1) == "image" || (err == nil && slices.Contains([]string{"limits", "requests", "capacity", "hard"}, fields.Name(path, -2)))
	}
	return false
}

func (i *inspection) keepWarnings(warnings []string) {
	for _, warning := range warnings {
		if i.isSecret() {
			warning = "The server has a warning about this Secret. Its text could hold a value; a dry run with kubectl shows it."
		}
		i.result.Warnings = append(i.result.Warnings, warning)
	}
	slices.Sort(i.result.Warnings)
	i.result.Warnings = slices.Compact(i.result.Warnings)
}

var (
	schemaPreamble = regexp.MustCompile(`^.*?failed to create typed \w+ object \(.*?\): (errors:\s+)?`)
	schemaValue    = regexp.MustCompile(`, got .*`)
	valueLead      = regexp.MustCompile(`(Invalid value|Unsupported value|Duplicate value|Not found): `)
	dumpLead       = regexp.MustCompile(`^[\w.&*()\[\] ]*[{\[]`)
)

// quoteServer gives the server's reason as code, without the values that it echoes.
func (i *inspection) quoteServer(err error) string {
	status := kube.StatusOf(err)
	var reasons []string
	for _, cause := range kube.CausesOf(err) {
		if i.isSecret() {
			section, _, _ := strings.Cut(cause.Field, "[")
			reasons = append(reasons, strings.TrimSpace(section+" "+string(cause.Type)))
		} else if cause.Field != "" {
			firstLine, _, _ := strings.Cut(i.withoutValues(cause.Message), "\n") // a diff of the live object may follow
			reasons = append(reasons, cause.Field+": "+firstLine)
		}
	}
	if i.isSecret() {
		return strings.TrimSpace(plain.Code(strings.TrimSpace(strconv.Itoa(int(status.Code))+" "+strings.Join(reasons, "; "))) + " (the full text could hold a Secret value)")
	}
	if len(reasons) == 0 {
		text := schemaValue.ReplaceAllString(schemaPreamble.ReplaceAllString(status.Message, ""), "")
		reasons = strings.Split(i.withoutValues(text), "\n  ")
	}
	slices.Sort(reasons)
	text := strings.Join(strings.Fields(strings.Join(slices.Compact(reasons), "; ")), " ")
	return plain.Code(plain.Shorten(strings.ReplaceAll(text, "`", "'"), 600))
}

// withoutValues drops each dump of a structure, which holds live values that the manifest
// does not, and with SafeValues each quoted string too.
func (i *inspection) withoutValues(message string) string {
	lead := valueLead.FindStringIndex(message)
	if lead == nil {
		return message
	}
	before, rest := message[:lead[1]], message[lead[1]:]
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		if rest = rest[len(quoted):]; i.options.SafeValues || len(quoted) > 100 {
			quoted = "…"
		}
		return before + quoted + i.withoutValues(rest)
	}
	if dumpLead.MatchString(rest) {
		return before + "…" + i.withoutValues(afterDump(rest))
	}
	return before + i.withoutValues(rest)
}

// afterDump skips a JSON or Go value. If it never closes, nothing is left.
func afterDump(text string) string {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			if quoted, err := strconv.QuotedPrefix(text[at:]); err == nil {
				at += len(quoted) - 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ':':
			if depth == 0 {
				return text[at:]
			}
		}
	}
	return ""
}
