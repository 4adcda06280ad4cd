package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// These read the server's errors, whose forms are in
// https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/validation/field/errors.go
var (
	schemaPreamble = regexp.MustCompile(`^.*?failed to create typed \w+ object \(.*?\): (errors:\s+)?`)
	schemaValue    = regexp.MustCompile(`, got .*`)
	valueLead      = regexp.MustCompile(`(Invalid value|Unsupported value|Duplicate value|Not found): `)
	dumpLead       = regexp.MustCompile(`^[\w.&*()\[\] ]*[{\[]`)
)

// MayQuoteServer is false where the request itself has a Secret's value, which the server may repeat in any form.
func (s Sensitive) MayQuoteServer() bool {
	return !s.isSecret && !s.IsMasked() && s.origin.Words == nil
}

// Warning gives a server's warning about the object.
func (s Sensitive) Warning(text string) Value {
	if !s.MayQuoteServer() {
		return hidden
	}
	return shown(s.origin.Guard.Quote(s.withoutLiveText(text)))
}

// Refusal gives the server's reason, without the values that it echoes. Unless MayQuoteServer, that is only its code
// and the kinds of fault.
func (s Sensitive) Refusal(err error) Value {
	if !s.MayQuoteServer() {
		return s.faultsIn(err)
	}
	var reasons []string
	for _, cause := range kube.CausesOf(err) {
		if cause.Field != "" {
			firstLine, _, _ := strings.Cut(s.withoutValues(cause.Message), "\n") // a diff of the live object may follow
			reasons = append(reasons, cause.Field+": "+firstLine)
		}
	}
	if len(reasons) == 0 {
		text := schemaPreamble.ReplaceAllString(kube.StatusOf(err).Message, "")
		reasons = strings.Split(s.withoutValues(schemaValue.ReplaceAllString(text, "")), "\n  ")
	}
	text := s.origin.Guard.Quote(s.withoutLiveText(strings.Join(seq.Set(reasons), "; ")))
	text = strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "`", "'")
	return shown(phrase.Shorten(text, 600))
}

func (s Sensitive) faultsIn(err error) Value {
	status := kube.StatusOf(err)
	faults := seq.Map(kube.CausesOf(err), func(cause metav1.StatusCause) string {
		section, _, _ := strings.Cut(cause.Field, "[")
		return strings.TrimSpace(s.withoutLiveText(section) + " " + string(cause.Type))
	})
	misfits := slices.Concat(
		kube.UndeclaredField.FindAllStringSubmatch(status.Message, -1),
		kube.MistypedField.FindAllStringSubmatch(status.Message, -1),
	)
	for _, match := range misfits {
		// The name of a field that the render with placeholders has is from no Secret.
		if !s.isSecret && s.IsMasked() && len(fields.Locate(match[1], s.origin.Masked.Object)) > 0 {
			faults = append(faults, match[0])
		}
	}
	if len(misfits) > 0 && len(faults) > 0 { // the code is then 500, which would read as the server's fault
		return shown(strings.Join(faults, "; "))
	}
	return shown(strings.TrimSpace(fmt.Sprint(status.Code, " ", strings.Join(faults, "; "))))
}

// withoutLiveText hides what a server's text repeats of the values and names that Value and Field would hide.
func (s Sensitive) withoutLiveText(text string) string {
	var secrets []string
	// A request that is refused has values that no live object has.
	eachScalar(s.origin.Manifest.Object, nil, "", func(_ fields.Path, key string, value any) {
		if text, isText := value.(string); isText && IsCredential(key, text) {
			secrets = append(secrets, text)
		}
	})
	for _, owner := range managedfields.EntriesOf(s.origin.Live) {
		if owner.Subresource == "status" {
			continue
		}
		for _, path := range owner.Leaves() {
			secrets = append(secrets, s.hiddenTextsAt(path, fields.At(s.origin.Live, path))...)
		}
	}
	// The longest goes first, or one that has another in it would keep its rest.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		text = replaceWord(replaceWord(text, secret), quoted[1:len(quoted)-1])
	}
	return text
}

func (s Sensitive) hiddenTextsAt(path fields.Path, value any) (texts []string) {
	if s.Field(path).isHidden {
		texts = seq.Flat(path, namesIn)
	}
	isCredential := s.namesCredential(path, value) || looksLikeCredential(value) || s.origin.Guard.HoldsAnySecret(value)
	if isCredential || (s.origin.HasSecretInput && !IsSafe(path, value)) {
		texts = append(texts, atomsOf(value).UnsortedList()...)
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return s.isExplained(text) })
	// Value hides a credential even where the render has it.
	if text, isText := value.(string); isText && isCredential {
		texts = append(texts, text)
	}
	return texts
}

// withoutValues drops each dump of a structure, which holds live values that the manifest
// does not, and with OnlySafe each quoted string too.
func (s Sensitive) withoutValues(text string) string {
	lead := valueLead.FindStringIndex(text)
	if lead == nil {
		return text
	}
	before, rest := text[:lead[1]], text[lead[1]:]
	if quoted, err := strconv.QuotedPrefix(rest); err == nil {
		rest = rest[len(quoted):]
		if s.origin.OnlySafe || len(quoted) > 100 {
			quoted = "…"
		}
		return before + quoted + s.withoutValues(rest)
	}
	if dumpLead.MatchString(rest) {
		return before + "…" + s.withoutValues(afterDump(rest))
	}
	return before + s.withoutValues(rest)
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
