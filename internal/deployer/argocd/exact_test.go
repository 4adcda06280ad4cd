package argocd

import "testing"

func TestANameInTheWrongCaseIsNoSetting(t *testing.T) {
	for name, want := range map[string]bool{"selfHeal": true, "selfheal": false} {
		app, problem := decode[spec](map[string]any{"syncPolicy": map[string]any{"automated": map[string]any{name: true}}}, "spec")
		if problem != nil || app.heals() != want {
			t.Errorf("with %s, it heals: %t, %v", name, app.heals(), problem)
		}
	}
	if set, _ := decode[setSpec](map[string]any{"gotemplate": true}, "spec"); set.GoTemplate {
		t.Error("gotemplate counts as goTemplate")
	}
	if project, _ := decode[limits](map[string]any{"sourcerepos": []any{"*"}}, "spec"); project.SourceRepos != nil {
		t.Error("sourcerepos counts as sourceRepos")
	}
}
