package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// listing is the program that the flags ask for, if any. No config key can, since the files that it reads can run commands.
func (f *flags) listing(paths []string) (listing discover.Listing, err error) {
	forHelmfile, forAtmos := f.helmfile.File+f.helmfileOutput != "", f.atmos.Stack+f.atmosOutput != ""
	switch {
	case (forHelmfile && forAtmos) || ((forHelmfile || forAtmos) && len(paths) > 0):
		err = errors.New("paths, a helmfile and an Atmos stack are each a deploy of their own; give one of them to a run")
	case forHelmfile:
		listing = discover.Listing{Lister: f.helmfile, Output: f.helmfileOutput}
	case forAtmos:
		listing = discover.Listing{Lister: f.atmos, Output: f.atmosOutput}
	case f.helmfile.Environment != "":
		err = errors.New("--helmfile-environment needs --helmfile")
	}
	return listing, err
}

// following resolves what it takes to follow units. The cache's settings come from the trusted config, since a change must not bring its own charts.
func (a *app) following(f *flags, trusted *config.File, base base, reading render.Options) (following discover.Following, cacheDir string, err error) {
	usual, err := os.UserCacheDir()
	if usual = filepath.Join(usual, "ssa-preflight"); err != nil {
		usual = ".ssa-preflight-cache"
	}
	if f.cacheDir == "" && trusted.CacheDir != "" && a.posts(f) {
		if err := reading.Confine(trusted.CacheDir); err != nil {
			return following, "", err
		}
	}
	cacheDir = cmp.Or(f.cacheDir, trusted.CacheDir, usual)
	following = discover.Following{
		Fetcher: fetch.New(cacheDir, config.IsSet(cmp.Or(f.offline, trusted.Offline)), f.allowedHosts),
		Branch:  base.branch,
	}
	a.cleanups.add(following.Fetcher.Close)
	if name := os.Getenv("GITHUB_REPOSITORY"); name != "" && a.posts(f) {
		following.Remote = cmp.Or(os.Getenv("GITHUB_SERVER_URL"), "https://github.com") + "/" + name
	}
	return following, cacheDir, nil
}
