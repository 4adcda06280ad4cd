package render

import "testing"

func TestARepositoryIsKnownByAnySpelling(t *testing.T) {
	own := &Repository{Remotes: []string{"git@git.example.com:Acme/shop.git"}}
	for address, want := range map[string]bool{
		"https://git.example.com/acme/shop": true, "https://ci:token@git.example.com:443/acme/shop.git/": true, "ssh://git@git.example.com:2222/acme/shop": true,
		"git@git.example.com/acme/shop":            true,
		"https://git.example.com/acme/shop-config": false, "https://git.example.org/acme/shop": false, "https://git.example.com:8443/acme/shop": false, "": false,
	} {
		if own.IsAt(address) != want {
			t.Errorf("%q: want %t", address, want)
		}
	}
}

func TestMirrors(t *testing.T) {
	repository := &Repository{Replacements: map[string]string{
		"oci://registry.example": "oci://mirror.example/all/", "oci://registry.example/team": "oci://team.example", "OCIRepository/shop/web": "oci://named.example/web",
	}}
	for source, want := range map[[2]string]string{
		{"", "oci://registry.example/charts/web"}: "oci://mirror.example/all/charts/web", {"", "oci://registry.example/team/web"}: "oci://team.example/web",
		{"OCIRepository/shop/web", "oci://registry.example/web"}: "oci://named.example/web", {"", "oci://registry.example.org/web"}: "",
		{"", "https://Registry.example/Team2/Web.json"}: "oci://mirror.example/all/Team2/Web.json",
	} {
		if got, _, err := repository.Replacement(source[0], source[1]); got != want || err != nil {
			t.Errorf("%q gives %q, %v", source, got, err)
		}
	}
}
