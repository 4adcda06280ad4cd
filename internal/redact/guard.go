// Package redact decides which values may be printed. It alone can make a Value or a Field, from which every
// sentence, command and diff takes them. Sensitive.Value has the rules.
//
// A Guard is the backstop. It learns the run's Secrets as they are read, and takes them out of finished text.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Mark stands where something was withheld.
const Mark = "(hidden)"

// shortest keeps a value such as `true` or `5432` from hiding every other one.
const shortest = 6

// longestEncoded spares a certificate or a whole file the spellings that only a password gets.
const longestEncoded = 256

// Guard knows one run's values. Its zero value is ready, and a nil one knows none.
type Guard struct {
	lock sync.Mutex
	// secret says of each value whether it is a credential, or only a chart's.
	secret map[string]bool
	// exact has each spelling of each Secret's value, in lower case, by its first bytes.
	exact map[string]sets.Set[string]
	// longTexts are the Secrets' values that have several lines.
	longTexts []string
	names     Words
	// shown are names that stay whole, although a value is a part of them.
	shown []string
	// replacers are built on first use, by whether they take only the credentials.
	replacers map[bool]*strings.Replacer
}

func (g *Guard) learn(lesson func()) {
	if g == nil {
		return
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.secret == nil {
		g.secret, g.exact, g.names = map[string]bool{}, map[string]sets.Set[string]{}, Words{}
	}
	before := len(g.secret) + len(g.names)
	lesson()
	if len(g.secret)+len(g.names) != before {
		g.replacers = nil
	}
}

// add takes the value in the spellings that a manifest or an error gives it.
func (g *Guard) add(value string, secret bool) {
	trimmed := strings.TrimSpace(value)
	spellings := []string{trimmed, base64.StdEncoding.EncodeToString([]byte(value))}
	isSwitch := trimmed == "true" || trimmed == "false" // which would hide half of any manifest, and is no secret
	if secret && trimmed != "" && !isSwitch && len(trimmed) <= longestEncoded {
		spellings = append(spellings, encodings(trimmed)...)
		for _, spelling := range spellings {
			g.addSpelling(spelling)
		}
	}
	if secret && strings.Contains(trimmed, "\n") && !g.secret[trimmed] {
		g.longTexts = append(g.longTexts, trimmed)
	}
	if len(trimmed) < shortest || vocabulary()[trimmed] {
		return
	}
	quoted := strconv.Quote(trimmed)
	encoded, _ := json.Marshal(trimmed) // a string always encodes
	for _, spelling := range append(spellings, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1])) {
		if secret && !g.secret[spelling] {
			g.replacers = nil
		}
		g.secret[spelling] = g.secret[spelling] || secret
	}
}

// LearnObject learns the values of a Secret, and the name of any object, which may be nil.
func (g *Guard) LearnObject(object *unstructured.Unstructured) {
	if object == nil {
		return
	}
	g.LearnNames(object.GetNamespace(), object.GetName())
	if strings.EqualFold(object.GetKind(), "Secret") {
		g.LearnSecretValues(object)
	}
}

// LearnSecretValues learns the values of a Secret, and not its name.
func (g *Guard) LearnSecretValues(secret *unstructured.Unstructured) {
	g.learn(func() {
		eachValue([]any{secret.Object["data"], secret.Object["stringData"]}, "", func(_, value string) {
			g.add(value, true)
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(decoded) {
				g.add(string(decoded), true)
			}
		})
	})
}

// LearnValues learns a chart's values, or a deployer's variables.
// A value under a key such as `password` counts as a Secret's.
func (g *Guard) LearnValues(values any) {
	g.learn(func() {
		eachValue(values, "", func(key, value string) { g.add(value, credentialKey.MatchString(key)) })
	})
}

// LearnSecrets learns values that were read from a Secret.
func (g *Guard) LearnSecrets(values any) {
	g.learn(func() { eachValue(values, "", func(_, value string) { g.add(value, true) }) })
}

// LearnNames learns what a report shows anyway. A value that equals a name, or a word of one, is not withheld.
func (g *Guard) LearnNames(names ...string) {
	g.learn(func() {
		for _, name := range names {
			g.names[name] = true
			g.names.Add(name, strings.ReplaceAll(name, "-", " "))
		}
	})
}

// Show keeps names that are plain to see anyway from being cut up, as `shop-postgresql` would be by a user name.
func (g *Guard) Show(names ...string) {
	cut := seq.Where(seq.Set(names), func(name string) bool { return g.Text(name) != name })
	g.learn(func() { g.shown, g.replacers = append(g.shown, cut...), nil })
}

func eachValue(node any, key string, visit func(key, value string)) {
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			eachValue(child, name, visit)
		}
	case map[string]string:
		for name, value := range node {
			visit(name, value)
		}
	case []any:
		for _, item := range node {
			eachValue(item, key, visit)
		}
	case float64:
		visit(key, strconv.FormatFloat(node, 'f', -1, 64))
	case nil:
	default:
		visit(key, fmt.Sprint(node))
	}
}

func (g *Guard) replace(text string, onlySecrets bool) string {
	if g == nil || text == "" {
		return text
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.replacers == nil {
		g.replacers = map[bool]*strings.Replacer{}
	}
	if g.replacers[onlySecrets] == nil {
		var pairs []string
		// The longest goes first, or one that starts with another would keep its end.
		known := slices.AppendSeq(slices.Clone(g.shown), maps.Keys(g.secret))
		slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
		for _, value := range known {
			if !g.secret[value] && slices.Contains(g.shown, value) {
				pairs = append(pairs, value, value)
			} else if !g.names[value] && (g.secret[value] || !onlySecrets) {
				pairs = append(pairs, value, Mark)
			}
		}
		g.replacers[onlySecrets] = strings.NewReplacer(pairs...)
	}
	return g.replacers[onlySecrets].Replace(text)
}

// Text withholds credentials from our own sentences, and from the user's own files.
func (g *Guard) Text(text string) string { return g.replace(text, true) }

// Quote withholds a chart's values too, from what a server or a library said.
func (g *Guard) Quote(text string) string { return g.replace(text, false) }

// HoldsLongSecret reports whether a field's value has a credential in it that Text would cut out of a sentence.
func (g *Guard) HoldsLongSecret(value any) (holds bool) {
	eachValue(value, "", func(key, value string) { holds = holds || g.Text(key) != key || g.Text(value) != value })
	return holds
}
