package argocd

import "testing"

func TestTheControllersPolicyOverridesASets(t *testing.T) {
	for _, each := range []struct{ policy, override, own, want string }{
		{own: "create-update", want: "create-update"},
		{policy: "sync", own: "create-update", want: "sync"},
		{policy: "sync", override: "true", own: "create-update", want: "create-update"},
		{override: "false", own: "create-only", want: ""},
		{policy: "create-update", override: "true", want: "create-update"},
	} {
		controller := parseSetPolicy(map[string]string{
			"applicationsetcontroller.policy":                 each.policy,
			"applicationsetcontroller.enable.policy.override": each.override,
		})
		if got := applicationsSync(controller, each.own); got != each.want {
			t.Errorf("%+v gives %q", each, got)
		}
	}
}
