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
	written := map[string]any{"git": map[string]any{"repoUrl": "a"}, "list": map[string]any{"elements": []any{map[string]any{"Port": 80}}}}
	if found, _ := decode[generator](written, "generators"); found.Git.RepoURL != "" || found.List.Elements[0]["Port"] != 80.0 {
		t.Errorf("the generators are %+v and %+v", found.Git, found.List)
	}
	if project, _ := decode[limits](map[string]any{"sourcerepos": []any{"*"}}, "spec"); project.SourceRepos != nil {
		t.Error("sourcerepos counts as sourceRepos")
	}
}
