package report

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// JSON writes the whole result, for programs.
func JSON(output io.Writer, result *api.Result) error {
	encoder := json.NewEncoder(commandEscaper{output})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// commandEscaper takes a whole JSON document in one write. A parser reads what it passes on as the same document,
// but a CI runner that logs it sees no workflow command.
type commandEscaper struct{ output io.Writer }

func (e commandEscaper) Write(document []byte) (int, error) {
	const command = "##["
	escaped := document
	if bytes.Contains(document, []byte(command)) { // a large report is not copied for nothing
		escaped = bytes.ReplaceAll(document, []byte(command), []byte(`#\u0023[`))
	}
	_, err := e.output.Write(escaped)
	return len(document), err
}
