package deploy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// redactor is the only way in which an object's values, or the server's words about it, enter a result.
type redactor struct {
	// placeholders is set when the live object is a Secret whose values were replaced in a copy.
	secret, placeholders, onlySafe bool
	guard                          *redact.Guard
	// goesByName is set in an audit, whose manifests have every team's deploy-time values, and not only what Git shows.
	goesByName bool
	// masked is nil unless a Secret's values went into the manifest.
	manifest, masked *unstructured.Unstructured
	// deployed is what a deployer that reads a Secret last wrote. Any of it may be from there, though the manifest's no longer is.
	deployed managedfields.Entries
}

// comesFromSecret is true of a field that differs when placeholders stand in for the Secrets that the deployer reads.
func (r redactor) comesFromSecret(path fields.Path) bool {
	return r.masked != nil && !fields.Equal(fields.At(r.manifest, path), fields.At(r.masked, path))
}

// hideFields takes out the names of fields that come from a Secret, as a key or a list item's name can.
func (r redactor) hideFields(result *api.ObjectResult) {
	hide := func(field *string, sentence *string) bool {
		if r.masked == nil || len(fields.Locate(*field, r.manifest.Object)) == 0 || len(fields.Locate(*field, r.masked.Object)) > 0 {
			return false
		}
		*sentence, *field = strings.ReplaceAll(*sentence, *field, redact.Mark), redact.Mark
		return true
	}
	hidden := false
	for index := range result.Conflicts {
		if conflict := &result.Conflicts[index]; hide(&conflict.Field, &conflict.Reason) {
			conflict.SuggestedRule, conflict.Evidence, hidden = "", nil, true
		}
	}
	for index := 0; hidden && index < len(result.Conflicts); index++ { // they share their steps
		result.Conflicts[index].Steps, result.Conflicts[index].Fix = nil, ""
	}
	if hidden {
		result.Steps = nil
	}
	for index := range result.Hazards {
		if hazard := &result.Hazards[index]; hide(&hazard.Field, &hazard.Message) {
			hazard.Steps = nil
		}
	}
	for index := range result.Changes {
		hide(&result.Changes[index].Field, new(string))
	}
}

// isSecretValue counts annotations too: several tools keep a copy of the whole Secret in one.
func (r redactor) isSecretValue(path fields.Path) bool {
	section := fields.Name(path, 0)
	return r.secret && section != "type" && section != "immutable" && !fields.HasPrefix(path, fields.Named("metadata", "labels"))
}

// storedPath is where the server keeps a field. It folds a Secret's stringData into data.
func (r redactor) storedPath(path fields.Path) fields.Path {
	if r.secret && fields.Name(path, 0) == "stringData" {
		return append(fields.Named("data"), path[1:]...)
	}
	return path
}

func (r redactor) values(path fields.Path, live, proposed any) api.Values {
	switch {
	case r.placeholders && r.isSecretValue(path), redact.HasStandIn(live):
		return api.Values{ValueState: api.ValueUnknown}
	case !r.mayShow(path, live) || !r.mayShow(path, proposed),
		!redact.IsSafe(path, live) && slices.ContainsFunc(r.deployed, func(owner *managedfields.Entry) bool { return owner.Touches(path) }):
		return api.Values{ValueState: api.ValueRedacted}
	}
	return api.Values{Live: live, Proposed: proposed, ValueState: api.ValueKnown}
}

func (r redactor) mayShow(path fields.Path, value any) bool {
	if r.goesByName && redact.NamesCredential(r.manifest, path, value) {
		return false
	}
	return !r.isSecretValue(path) && !r.comesFromSecret(path) && !r.guard.Holds(value) && (!r.onlySafe || redact.IsSafe(path, value))
}

func (r redactor) warnings(warnings []string) []string {
	if r.secret && len(warnings) > 0 {
		return []string{wording.Say(message.SecretWarning.Reason())}
	} else if r.masked != nil && len(warnings) > 0 {
		return []string{wording.Text(message.SecretWarning, message.Evidence{Kind: r.manifest.GetKind()})}
	}
	return seq.Set(seq.Map(warnings, r.guard.Quote))
}

var (
	schemaPreamble = regexp.MustCompile(`^.*?failed to create typed \w+ object \(.*?\): (errors:\s+)?`)
	schemaValue    = regexp.MustCompile(`, got .*`)
	undeclared     = regexp.MustCompile(`(\.\S+): field not declared in schema`)
	valueLead      = regexp.MustCompile(`(Invalid value|Unsupported value|Duplicate value|Not found): `)
	dumpLead       = regexp.MustCompile(`^[\w.&*()\[\] ]*[{\[]`)
)

// quote gives the server's reason as code, without the values that it echoes.
func (r redactor) quote(err error) string {
	status := kube.StatusOf(err)
	var reasons []string
	for _, cause := range kube.CausesOf(err) {
		if r.secret || r.masked != nil {
			section, _, _ := strings.Cut(cause.Field, "[")
			reasons = append(reasons, strings.TrimSpace(section+" "+string(cause.Type)))
		} else if cause.Field != "" {
			firstLine, _, _ := strings.Cut(r.withoutValues(cause.Message), "\n") // a diff of the live object may follow
			reasons = append(reasons, cause.Field+": "+firstLine)
		}
	}
	for _, match := range undeclared.FindAllStringSubmatch(status.Message, -1) {
		if r.masked != nil && !r.secret && len(fields.Locate(match[1], r.masked.Object)) > 0 { // so its name is from no Secret
			reasons = append(reasons, match[0])
		}
	}
	if r.secret || r.masked != nil {
		return wording.Text(message.SecretRefusalText, message.Evidence{Detail: strings.TrimSpace(fmt.Sprint(status.Code, " ", strings.Join(reasons, "; ")))})
	}
	if len(reasons) == 0 {
		text := schemaValue.ReplaceAllString(schemaPreamble.ReplaceAllString(status.Message, ""), "")
		reasons = strings.Split(r.withoutValues(text), "\n  ")
	}
	slices.Sort(reasons)
	text := strings.Join(strings.Fields(r.guard.Quote(strings.Join(slices.Compact(reasons), "; "))), " ")
	return escape.Code(phrase.Shorten(strings.ReplaceAll(text, "`", "'"), 600))
}

// withoutValues drops each dump of a structure, which holds live values that the manifest
// does not, and with onlySafe each quoted string too.
func (r redactor) withoutValues(text string) string {
	lead := valueLead.FindStringIndex(text)
	if lead == nil {
		return text
	}
	before, rest := text[:lead[1]], text[lead[1]:]
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		rest = rest[len(quoted):]
		if r.onlySafe || len(quoted) > 100 {
			quoted = "…"
		}
		return before + quoted + r.withoutValues(rest)
	}
	if dumpLead.MatchString(rest) {
		return before + "…" + r.withoutValues(afterDump(rest))
	}
	return before + r.withoutValues(rest)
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
