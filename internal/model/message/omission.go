package message

import "github.com/ssa-preflight/ssa-preflight/preflight/api"

// Omission is a file, or a part of the deploy, that was not checked. api.Omission describes the fields.
type Omission struct {
	Target                string
	Cause                 api.OmissionCause
	Reason                Reason
	File                  string
	Line                  int
	Kind, Namespace, Name string
	Changed, Untouched    bool
	Edited                []string
	OnRequest             bool
}

// Title gives "HelmRelease shop/web", or else the file.
func (o Omission) Title() string {
	return api.Omission{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, File: o.File}.Title()
}

// Gap is a code for an Omission.
type Gap struct {
	Cause api.OmissionCause
	Code  Code
}

func omitted(cause api.OmissionCause, code Code) Gap { return Gap{cause, code} }

// With gives the omission, which its caller still has to place.
func (g Gap) With(evidence Evidence) Omission {
	return Omission{Cause: g.Cause, Reason: g.Code.With(evidence)}
}
