package skip

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/davecgh/go-spew/spew"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// Digest is a hash. The zero Digest is unknown, and equals none, not even itself.
type Digest [sha256.Size]byte

func (d Digest) equals(other Digest) bool { return d != Digest{} && d == other }

// deep prints all that a value holds, with unexported fields, and nothing that differs between equal values.
var deep = spew.ConfigState{
	DisableMethods: true, DisablePointerAddresses: true, DisableCapacities: true, SortKeys: true,
}

// DigestOf covers any values, and follows their pointers.
func DigestOf(values ...any) Digest {
	hash := sha256.New()
	deep.Fdump(hash, values...)
	return Digest(hash.Sum(nil))
}

// DigestOfObjects covers objects in any order, and not where they are written.
// It is unknown if one has neither a manifest nor a text, as after a render that failed.
func DigestOfObjects(objects []model.Object) Digest {
	parts := make([][]byte, len(objects))
	for index, object := range objects {
		content := []any{object.Source.ChartCRD, object.Unfilled()}
		switch {
		case object.Manifest != nil:
			content = append(content, object.Manifest.Object)
		case object.Source.Text != "": // a document that does not parse
			content = append(content, object.Source.File, object.Source.Text)
		default:
			return Digest{}
		}
		hash := sha256.New()
		if json.NewEncoder(hash).Encode(content) != nil {
			return Digest{}
		}
		parts[index] = hash.Sum(nil)
	}
	slices.SortFunc(parts, bytes.Compare)
	return sha256.Sum256(slices.Concat(parts...))
}
