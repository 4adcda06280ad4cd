package report

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// JSON writes the whole result, for programs.
func JSON(output io.Writer, result *api.Result) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	// A JSON parser reads the escaped text as the same string, but a CI runner that logs it sees no workflow command.
	_, err := output.Write(bytes.ReplaceAll(encoded.Bytes(), []byte("##["), []byte(`#\u0023[`)))
	return err
}
