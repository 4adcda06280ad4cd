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
	// The same string to a parser, but no workflow command to a runner that logs it.
	_, err := output.Write(bytes.ReplaceAll(encoded.Bytes(), []byte("##["), []byte(`#\u0023[`)))
	return err
}
