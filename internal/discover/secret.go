package discover

import (
	"cmp"
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
)

// markSecretInput sets HasSecretInput on a rendered unit. Its base meets the same live objects, and is marked alike.
func markSecretInput(u *model.Unit) {
	u.HasSecretInput = u.HasSecretInput || takesSecret(u) || releaseTookSecret(u)
	if u.Base != nil {
		u.HasSecretInput = u.HasSecretInput || u.Base.HasSecretInput
		u.Base.HasSecretInput = u.HasSecretInput
	}
}

func takesSecret(u *model.Unit) bool {
	switch {
	case u.UsedSecret, len(u.MaskedVariables) > 0, known.RootFinder.TakesSecrets(u.Resource):
		return true
	case u.Origin != nil && u.Origin.ReadsSecret:
		return true
	}
	return slices.ContainsFunc(u.Objects, func(object model.Object) bool {
		return object.Masked != nil || object.Encrypted
	})
}

// releaseTookSecret goes by the release Secret. A credential in it is public only if the repository still has it.
func releaseTookSecret(u *model.Unit) bool {
	record := u.Release.Record
	if record == nil {
		return false
	}
	given := redact.Credentials([]any{record.Values, cmp.Or(record.Latest, record).Values})
	if u.Chart != nil {
		given = given.Difference(u.Chart.Credentials())
	}
	// The base's own values explain what it deployed.
	if u.Before != nil && u.Before.Chart != nil {
		given = given.Difference(u.Before.Chart.Credentials())
	}
	return record.ReadsSecret || len(given) > 0
}
