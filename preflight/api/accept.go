package api

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// The codes that an accept rule can name. The causes of a run that broke down are not among them.
var (
	refusalCodes = []Cause{
		CauseParse, CauseRender, CauseInvalid, CauseClash, CauseImmutable, CauseAdmission, CauseUnknownField,
		CauseUnknownKind, CauseNamespaceMissing, CauseForceRefused, CauseCycle,
		CauseNotAdoptable, CauseHookExists, CauseAccountForbidden, CauseReleasePending,
	}
	uncheckedCodes = []Cause{
		CauseWebhook, CausePolicy, CauseForbidden, CauseNotInState, CauseNotReplayed, CauseValueUnknown,
		CauseNeedsNamespace, CauseNeedsCRD, CauseNeedsObject, CauseNeedsPrivilege, CauseNeedsPlugin,
		CauseUnfilledVariable, CauseSourceUnavailable, CauseAPIUnavailable, CauseWebhookUnavailable,
	}
	omissionCodes = []OmissionCause{
		OmittedUnread, OmittedNotFollowed, OmittedOtherCluster, OmittedInventory, OmittedDeletion, OmittedAdmission,
		OmittedSetting, OmittedLookup, OmittedSchema, OmittedEncrypted, OmittedAssumed, OmittedSuspended,
		OmittedNotDeployed, OmittedNotSelected, OmittedNotManifest, OmittedPartialState, OmittedOtherEnvironment,
		OmittedDeleteUntried,
	}
)

func names[Code ~string](codes ...Code) []string {
	return seq.Map(codes, func(code Code) string { return string(code) })
}

func (r Rule) validateAcceptance() error {
	// The code admission is both a refusal's and an omission's. Without expires, it accepts only the omission.
	lasting := slices.Concat(names(uncheckedCodes...), names(omissionCodes...), names(AdviceCodes...))
	expiring := slices.Concat(names(refusalCodes...), names(HarmCodes...), names(EffectBlocks, EffectOverwrites))
	switch {
	case r.Code == "":
		return errors.New("an accept rule needs a code; paste the rule that the report offers")
	case slices.Contains(lasting, r.Code):
	case !slices.Contains(expiring, r.Code):
		return fmt.Errorf("the code %q cannot be accepted; "+
			"paste the rule that the report offers, or see docs/findings.md", r.Code)
	case r.Expires == "":
		return fmt.Errorf("a rule that accepts %s must expire, or it would hide the next one too; "+
			"add expires: YYYY-MM-DD", r.Code)
	}
	if !doublestar.ValidatePattern(r.Path) {
		return fmt.Errorf("the path %q is no valid glob; check the brackets", r.Path)
	}
	if r.Field == "" {
		return nil
	}
	_, err := fields.ParsePattern(r.Field)
	return err
}
