// Package markdown is the one place where untrusted text becomes GitHub markdown.
package markdown

import (
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// longestRun keeps delimiters well below the 80 backticks past which GitHub stops recognising one.
const longestRun = 16

var backticks = regexp.MustCompile("`+")

// delimit shortens overlong runs of backticks, and returns a delimiter that no run can match.
func delimit(text string, shortest int) (content, delimiter string) {
	longest := shortest - 1
	content = backticks.ReplaceAllStringFunc(text, func(run string) string {
		longest = max(longest, min(len(run), longestRun))
		if len(run) > longestRun {
			return run[:longestRun] + "…"
		}
		return run
	})
	return content, strings.Repeat("`", longest+1)
}

// Code is a code span, inside which nothing is markup, a link or a mention.
func Code(text string) string {
	content, delimiter := delimit(escape.Line(text), 1)
	if strings.TrimSpace(content) == "" {
		content = `"` + content + `"`
	}
	if len(delimiter) > 1 || content != strings.TrimSpace(content) {
		content = " " + content + " "
	}
	return delimiter + content + delimiter
}

// Fence is a code block. The language must not be untrusted.
func Fence(language, text string) string {
	lines := seq.Map(slices.Collect(strings.Lines(text)), func(line string) string {
		return escape.Line(strings.TrimRight(line, "\r\n")) + "\n"
	})
	content, delimiter := delimit(strings.Join(lines, ""), 3)
	return delimiter + language + "\n" + content + delimiter
}

const zeroWidthSpace = "&#8203;"

var (
	escaper = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "~", `\~`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "|", "&#124;",
		// GitHub finds mentions and references in the rendered text, where an escape no longer shows.
		"@", "@"+zeroWidthSpace, "#", `\#`+zeroWidthSpace,
	)
	autolink   = regexp.MustCompile(`(?i)(:)(//|[a-z+_-][\w+\\-]*:)|(www)(\.)|(GH-)(\d)`)
	blockStart = regexp.MustCompile(`^(\d+)([.)])|^([-+=:])`)
)

// Prose is one line of running text. What stands between a pair of backticks becomes a code span.
func Prose(text string) string {
	parts := strings.Split(strings.TrimSpace(escape.Line(text)), "`")
	paired := len(parts)%2 == 1
	for index, part := range parts {
		paired = paired && (part != "" || index == 0 || index == len(parts)-1) // two spans must not touch
	}
	if !paired {
		parts = []string{strings.Join(parts, "`")}
	}
	for index, part := range parts {
		if index%2 == 1 {
			parts[index] = Code(part)
		} else {
			parts[index] = autolink.ReplaceAllString(escaper.Replace(part), "$1$3$5"+zeroWidthSpace+"$2$4$6")
		}
	}
	return blockStart.ReplaceAllString(strings.Join(parts, ""), `$1\$2$3`)
}

// HTML is Prose for the inside of a tag such as <summary>, where GitHub reads no markdown.
// All of the text that is not between backticks must be our own.
func HTML(text string) string {
	parts := strings.Split(html.EscapeString(escape.Line(text)), "`")
	for index := 1; index < len(parts); index += 2 {
		parts[index] = "<code>" + parts[index] + "</code>"
	}
	return strings.Join(parts, "")
}

// Row is one line of a table. A table is split on pipes before its code spans are seen.
func Row(cells ...string) string {
	// A backslash of the text's own must not pair up with ours.
	pipes := strings.NewReplacer(`\|`, "\\\u200b\\|", "|", `\|`)
	return "| " + strings.Join(seq.Map(cells, pipes.Replace), " | ") + " |\n"
}
