package fetch

import (
	"net/url"
	"testing"
)

func TestOnlyAnAllowedHostGetsTheMachinesSecrets(t *testing.T) {
	stated := Login{Username: "ci"}
	private := Login{Username: "ci", Password: "from the environment", CertFile: "/ci.crt"}
	for address, want := range map[string]Login{
		"https://charts.example.com/stable":         private,
		"oci://charts.example.com/stable":           private,
		"https://charts.example.com.example.org":    stated,
		"https://charts.example.com@example.org/a":  {Username: "charts.example.com"},
		"https://example.org/charts.example.com":    stated,
		"https://registry.example.com:8443/private": private,
		"https://registry.example.com/private":      stated,
	} {
		fetcher := New(t.TempDir(), true, Hosts{"charts.example.com", "registry.example.com:8443"})
		fetcher.SignIn(Logins{Address: address, Stated: stated, Private: private})
		origin, _ := url.Parse(address)
		if got := fetcher.loginFor(origin); got != want {
			t.Errorf("%s gets %+v, want %+v", address, got, want)
		}
	}
}
