package fetch

import (
	"net/url"
	"strings"
	"sync"
	"testing"
)

func TestARevisionIsARangeOrAName(t *testing.T) {
	tags := []string{"v1.2.3", "v1.3.0", "v2.0.0-rc.1", "1.0.0", "web/v1.4.0", "web/v1.5.0", "api/v9.0.0"}
	for _, test := range []struct{ prefix, revision, want string }{
		{"", "1.2.3", "1.2.3"}, {"", "v1.2.3", "v1.2.3"}, {"", "1.*", "v1.3.0"}, {"", ">=1.0.0", "v1.3.0"}, {"", ">=2.0.0-0", "v2.0.0-rc.1"},
		{"", "main", "main"}, {"", "3.*", "3.*"}, {"web/", "v1.*", "web/v1.5.0"}, {"web/", "v1.4.0", "web/v1.4.0"}, {"web/", "main", "main"},
	} {
		if got := (GitReference{Revision: test.revision, TagPrefix: test.prefix}).nameAmong(tags); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestTheJobsTokenGoesToItsOwnRepositoryAlone(t *testing.T) {
	t.Setenv("HELM_REPOSITORY_CONFIG", t.TempDir())
	job := Job{Repository: &url.URL{Scheme: "https", Host: "git.example.com", Path: "/shop/deploy"}, Token: "token"}
	fetcher := &Fetcher{Job: job, logins: &sync.Map{}}
	for address, want := range map[string]string{
		"https://git.example.com/Shop/deploy.git/":   "https://git.example.com/Shop/deploy.git/ token token",
		"git@git.example.com:shop/deploy":            "https://git.example.com/shop/deploy.git token token",
		"ssh://git@git.example.com:2222/shop/deploy": "https://git.example.com/shop/deploy.git token token",
		"https://git.example.com/shop/other":         "https://git.example.com/shop/other  token",
		"http://git.example.com/shop/deploy":         "http://git.example.com/shop/deploy  ",
		"https://git.example.com:8443/shop/deploy":   "https://git.example.com:8443/shop/deploy  ",
		"https://git.example.org/shop/deploy":        "https://git.example.org/shop/deploy  ",
		"git@github.com:shop/deploy.git":             "https://github.com/shop/deploy.git  ",
		"git@git.example.org:shop/deploy.git":        "refused",
		"file:///etc":                                "refused",
	} {
		origin, login, err := fetcher.gitOrigin(address)
		_, forSubmodules, _ := fetcher.ForSubmodules().gitOrigin(address)
		got := "refused"
		if err == nil {
			got = strings.Join([]string{origin.String(), login.Password, forSubmodules.Password}, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
