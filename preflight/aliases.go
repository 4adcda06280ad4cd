package preflight

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Result is the outcome of a check. Package api has its parts.
type Result = api.Result

// Object is one manifest to check.
type Object = model.Object
