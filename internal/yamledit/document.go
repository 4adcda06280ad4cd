// Package yamledit splits and decodes YAML and JSON as kubectl does, and knows where each field is written.
package yamledit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Read returns the text of UTF-8 or UTF-16 input, without its byte order mark.
func Read(input io.Reader, limit int) (string, error) {
	asUTF8 := transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(asUTF8, int64(limit)+1))
	if len(text) > limit {
		return "", fmt.Errorf("it is larger than the limit of %d MB; split it into smaller files", limit>>20)
	}
	return string(text), err
}

// IsUTF16 reports whether a file's bytes start with one of the byte order marks of UTF-16.
func IsUTF16(saved string) bool {
	return strings.HasPrefix(saved, "\xff\xfe") || strings.HasPrefix(saved, "\xfe\xff")
}

// AsUTF8 is Read for bytes that are in memory already.
func AsUTF8(saved string) string {
	if !IsUTF16(saved) {
		return strings.TrimPrefix(saved, "\ufeff")
	}
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), saved) // it replaces what does not decode
	return text
}

// ReadFile is Read for a file.
func ReadFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := Read(file, limit)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", path, err)
	}
	return text, nil
}

// Document is one YAML document or JSON value of a file.
type Document struct {
	Text string
	// Line and Offset say where Text starts in the file.
	Line, Offset int
	// LastKeyWins accepts a repeated key, as Helm does in what it renders.
	LastKeyWins bool
	// ListItem is set for an item that Items has cut out of its list.
	ListItem bool

	measured bool
}

// Error is a document that cannot be decoded. It never quotes a value, since any may be a Secret's.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Split cuts a file into documents, leaving out those with only comments.
func Split(text string) (documents []Document) {
	// YAML ends a line at a lone CR too. The swap keeps every offset.
	if strings.Count(text, "\r") > strings.Count(text, "\r\n") {
		text = strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
	}
	if documents := splitJSON(text); documents != nil {
		return documents
	}
	current, offset, number := Document{Line: 1}, 0, 1
	finish := func() {
		current.Text = text[current.Offset:offset]
		if current.FirstLine() > 0 {
			documents = append(documents, current)
		}
	}
	for line := range strings.Lines(text) {
		if after, separates := strings.CutPrefix(line, "---"); separates {
			finish()
			current = Document{Line: number, Offset: offset}
			if isBlank(after) {
				current = Document{Line: number + 1, Offset: offset + len(line)}
			}
		}
		offset, number = offset+len(line), number+1
	}
	finish()
	return documents
}

// splitJSON is nil unless the whole text is a series of JSON objects.
func splitJSON(text string) (documents []Document) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for offset, line := 0, 1; ; {
		rest := strings.TrimLeft(text[offset:], " \t\r\n")
		if rest == "" {
			return documents
		}
		var skipped json.RawMessage
		if rest[0] != '{' || decoder.Decode(&skipped) != nil {
			return nil
		}
		start, end := len(text)-len(rest), int(decoder.InputOffset())
		line += strings.Count(text[offset:start], "\n")
		documents = append(documents, Document{Text: text[start:end], Line: line, Offset: start})
		offset, line = end, line+strings.Count(text[start:end], "\n")
	}
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// FirstLine is the line on which the content starts, or 0 if there is none.
func (d Document) FirstLine() int {
	number := d.Line
	for line := range strings.Lines(d.Text) {
		if !isBlank(strings.TrimPrefix(line, "...")) { // the end marker is no content
			return number
		}
		number++
	}
	return 0
}

// Decode gives the values that kubectl would send: YAML 1.1, so `yes` and `on` are booleans.
func (d Document) Decode() (decoded any, failure *Error) {
	if strings.HasPrefix(d.Text, "---") {
		return nil, &Error{d.Line, "text follows the `---` separator, which kubectl refuses. Move it to the next line."}
	}
	if strings.HasPrefix(d.Text, "{") {
		repeats, err := strictjson.UnmarshalStrict([]byte(d.Text), &decoded, strictjson.DisallowDuplicateFields)
		if err == nil && len(repeats) == 0 {
			return decoded, nil
		}
	}
	if _, err := d.MeasureAliases(); err != nil {
		return nil, err
	}
	text := []byte(d.parsable())
	encoded, err := yaml.YAMLToJSONStrict(text)
	if err != nil && strings.Contains(err.Error(), "already set in map") {
		// Strict mode also objects to overriding a merged key, which is what merge keys are for.
		if err := d.checkRepeatedKeys(d.Parse().root); err != nil && !d.LastKeyWins {
			return nil, err
		}
		encoded, err = yaml.YAMLToJSON(text)
	}
	if err == nil {
		err = utiljson.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		return nil, d.explain(err)
	}
	if dashed, isList := decoded.([]any); isList && d.ListItem {
		return dashed[0], nil
	}
	return decoded, nil
}

var (
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?` +
		`((?:did not|could not|found|mapping|block|invalid (?:leading|trailing|length|Unicode)|incomplete|control)` +
		`[\w ,'<>%:\]}-]*)$`)
	// The parser counts these lines from 0, and the scanner's from 1.
	parserError   = regexp.MustCompile(`^did not find expected (key|'-'|',' or|node content|<document)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	newline       = regexp.MustCompile(`\n`)
	falseSpace    = regexp.MustCompile(`(?m)^ *[\t\x{A0}]|:\x{A0}`)
	bareTemplate  = regexp.MustCompile(`(?m)^[ \t]*(- )?([\w./-]+:[ \t]+)?\{\{`)
)

// explain rewords a parser's error, keeping only text that is known to hold no value.
func (d Document) explain(err error) *Error {
	text := err.Error()
	breaks := newline.FindAllStringIndex(d.Text, -1)
	lineAt := func(offset int) int {
		return d.Line + sort.Search(len(breaks), func(i int) bool { return breaks[i][0] >= offset })
	}
	failure := &Error{d.FirstLine(), "a value cannot be read as YAML. Put it in quotes, or check its `!!` tag."}

	if anchor := unknownAnchor.FindStringSubmatch(text); anchor != nil {
		line := lineAt(strings.Index(d.Text, "*"+anchor[1]))
		return &Error{line, "a value starts with `*` but names no anchor. Put the value in quotes."}
	} else if strings.Contains(text, "exceeded max depth") {
		return &Error{failure.Line, "it is nested deeper than the limit of 10,000 levels. Flatten it."}
	} else if strings.Contains(text, "excessive aliasing") || strings.Contains(text, "contains itself") {
		return &Error{failure.Line, aliasLimitMessage}
	} else if errors.As(err, new(*json.UnsupportedValueError)) {
		return &Error{failure.Line, "a value is `.inf` or `.nan`, which JSON cannot carry. Put it in quotes."}
	}

	syntax := syntaxError.FindStringSubmatch(text)
	if syntax != nil {
		failure.Message = "invalid YAML: " + syntax[2] + ". Check the indentation, quotes and brackets here."
		if strings.Contains(syntax[2], "UTF-8") || strings.HasPrefix(syntax[2], "control") {
			failure.Message = "this is not UTF-8 text. Save the file as UTF-8."
		}
		if line, err := strconv.Atoi(syntax[1]); err == nil {
			if parserError.MatchString(syntax[2]) {
				line++
			}
			failure.Line = min(d.Line+line-1, lineAt(len(strings.TrimRight(d.Text, "\r\n"))))
		}
	}
	// These look like spaces, so "check the indentation" would not help. The parser may notice a line late.
	for _, blank := range falseSpace.FindAllStringIndex(d.Text, -1) {
		if line := lineAt(blank[0]); syntax != nil && (line == failure.Line || line == failure.Line-1) {
			return &Error{line, "this line has a tab or a no-break space where YAML needs plain spaces. " +
				"Retype its spaces."}
		}
	}
	// A template inside a block scalar is harmless, so one counts only at the place of a syntax error.
	for _, template := range bareTemplate.FindAllStringIndex(d.Text, -1) {
		if line := lineAt(template[0]); syntax == nil || (line >= failure.Line-1 && line <= failure.Line+1) {
			return &Error{line, "this is an unrendered template (`{{ … }}`). " +
				"Check the chart's folder, or pipe the rendered output to `-`."}
		}
	}
	return failure
}
