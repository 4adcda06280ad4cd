package argocd

import (
	"maps"
	"regexp"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// secretsScheme stands before a values file that the helm-secrets plugin decrypts. An import names its key first.
// https://github.com/jkroepke/helm-secrets/wiki/ArgoCD-Integration
var secretsScheme = regexp.MustCompile(`^secrets(://|\+(gpg|age)-import(-kubernetes)?://[^?]*\?)([^?]+)$`)

func withoutSecretsScheme(name string) string { return secretsScheme.ReplaceAllString(name, "$4") }

// standInForEncrypted replaces the values that SOPS has encrypted, since no key is at hand.
func standInForEncrypted(settings *render.ChartSettings) {
	if _, isEncrypted := settings.Values["sops"].(map[string]any); !isEncrypted {
		return
	}
	values := maps.Clone(settings.Values)
	delete(values, "sops")
	settings.Values = render.StandIns(values, false, &settings.StandsIn).(map[string]any)
	if settings.StandsIn {
		settings.SkipSchema = true
		settings.Masked = &render.ChartSettings{Values: render.StandIns(values, true, new(bool)).(map[string]any)}
	}
}
