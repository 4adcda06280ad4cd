package finding

import (
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Effects are what a deploy does to an object. None of them bears on the verdict. api.Effects describes the fields.
type Effects struct {
	Diff                           []FieldDiff
	AsText, Earlier, Hook, Rollout bool
	Body                           redact.Value
	Replaces                       string
	Restarts                       []Restart
	Marks                          []Mark
	Images                         []Image
	// Charts are those whose versions the object's labels show to change.
	Charts []api.Chart
}

// FieldDiff is one value that the deploy changes.
type FieldDiff struct {
	Field   redact.Field
	Type    api.DiffType
	Values  redact.Values
	Noise   api.NoiseClass
	Earlier bool
	Line    int
}

// Restart is what an object's change does to the Pods of one workload.
type Restart struct {
	Workload          kube.Key
	Restarts, Earlier bool
	Reason            message.Reason
}

// Mark is a change that a reviewer must not miss.
type Mark struct {
	Code   api.MarkCode
	Reason message.Reason
}

// Image is one that the deploy changes.
type Image struct {
	Container      string
	Values         redact.Values
	Major, Earlier bool
}
