package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// This file hides the lines of a configuration file that set a credential.

// setting is `name: value` or `name = value`, as YAML, JSON, TOML and shells write it, or XML's `<name>value`.
var setting = regexp.MustCompile(`([\w.-]+)(?:["']?[ \t]*[:=]|>)[ \t]*["']?([^\s"',;]*)`)

// noCredential is a switch, an empty collection, a closing tag, or a reference to a variable or a template's value.
var noCredential = regexp.MustCompile(`^(true$|false$|null$|\{\}|\[\]|</|\$[{(A-Za-z_]|\{\{|%\()`)

var startsCollection = regexp.MustCompile(`^(- |#)|:(\s|$)`)

func isLiteral(value string) bool { return value != "" && !noCredential.MatchString(value) }

// credentialIn finds the name under which a line sets a credential. opensBlock is set if the value follows, indented.
func credentialIn(line string) (name string, opensBlock bool) {
	// Redis and Fluent Bit write only a space between the two.
	if words := strings.Fields(line); len(words) == 2 && credentialKey.MatchString(words[0]) && isLiteral(words[1]) {
		return words[0], false
	}
	if !strings.ContainsAny(line, ":=>") {
		return "", false
	}
	for rest := line; ; {
		match := setting.FindStringSubmatchIndex(rest)
		if match == nil {
			return "", false
		}
		key, value := rest[match[2]:match[3]], rest[match[4]:match[5]]
		if isCredentialKey(key) && isLiteral(value) {
			return strings.TrimLeft(key, "-"), value[0] == '|' || value[0] == '>'
		}
		rest = rest[match[4]:] // a value may hold further settings, as JSON on one line does
	}
}

// withoutCredentialLines keeps the number of lines. It leaves a private key alone, for the whole text to be hidden.
func withoutCredentialLines(text string) string {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return text
	}
	lines := strings.Split(text, "\n")
	blockDepth, followsName, followsKey := -1, false, false
	for index, line := range lines {
		content := strings.TrimLeft(line, " \t")
		indent := line[:len(line)-len(content)]
		if blockDepth >= 0 && (len(indent) > blockDepth || content == "") {
			lines[index] = indent + Mark
			continue
		}
		name, opensBlock := credentialIn(line)
		if followsName && strings.HasPrefix(content, "value:") {
			name, opensBlock = "value", strings.ContainsAny(content, "|>")
		}
		// YAML lets a value stand on the line after its key.
		isLoneValue := followsKey && isLiteral(content) && !startsCollection.MatchString(content)
		key, isLoneKey := strings.CutSuffix(strings.TrimSpace(content), ":")
		blockDepth, followsName, followsKey = -1, namesVariable(content), isLoneKey && isCredentialKey(key)
		if opensBlock {
			blockDepth = len(indent)
		}
		if name != "" {
			lines[index] = indent + name + ": " + Mark
		} else if isLoneValue || (len(lines) > 1 && hasCredential(line)) {
			lines[index] = indent + Mark
		}
	}
	return strings.Join(lines, "\n")
}

func withoutLines(text string, isHidden func(line string) bool) string {
	lines := strings.Split(text, "\n")
	for index, line := range lines {
		if isHidden(line) {
			lines[index] = line[:len(line)-len(strings.TrimLeft(line, " \t"))] + Mark
		}
	}
	return strings.Join(lines, "\n")
}

// holdsLongText reports whether the text has a Secret's value of several lines, which no one line would show.
func (g *Guard) holdsLongText(text string) bool {
	if g == nil {
		return false
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	return slices.ContainsFunc(g.longTexts, func(long string) bool { return strings.Contains(text, long) })
}

// namesVariable is true of a line such as `- name: DB_PASSWORD`, whose value is on the next.
func namesVariable(content string) bool {
	name, isName := strings.CutPrefix(strings.TrimLeft(content, "- "), "name:")
	return isName && isCredentialKey(strings.Trim(name, " \"'\r"))
}

// markNewLines notes which hidden lines the earlier text lacks, so that a diff still shows that they change.
func markNewLines(masked, text, earlier string) string {
	had, lines := sets.New(strings.Split(earlier, "\n")...), strings.Split(masked, "\n")
	for index, line := range strings.Split(text, "\n") {
		if lines[index] != line && !had.Has(line) {
			lines[index] = strings.TrimSuffix(lines[index], Mark) + "(hidden, new)"
		}
	}
	return strings.Join(lines, "\n")
}
