package argocd

import (
	"encoding/json"

	kjson "sigs.k8s.io/json"
)

// The API server drops a field whose name has the wrong case, such as `selfheal`, so Argo CD never sees it.
// encoding/json would take it for the real one.

func (s *spec) UnmarshalJSON(text []byte) error {
	type plain spec
	return kjson.UnmarshalCaseSensitivePreserveInts(text, (*plain)(s))
}

func (s *setSpec) UnmarshalJSON(text []byte) error {
	type plain setSpec
	return kjson.UnmarshalCaseSensitivePreserveInts(text, (*plain)(s))
}

func (l *limits) UnmarshalJSON(text []byte) error {
	type plain limits
	return kjson.UnmarshalCaseSensitivePreserveInts(text, (*plain)(l))
}

func (g *generator) UnmarshalJSON(text []byte) error {
	type plain generator
	return kjson.UnmarshalCaseSensitivePreserveInts(text, (*plain)(g))
}

// elements are those of a list generator. Their numbers are floats, as they are in Argo CD's templates.
type elements []parameters

func (e *elements) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, (*[]parameters)(e)) }
