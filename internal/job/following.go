package job

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helmfile"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/fetch"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// listing is the program that the flags ask for, if any.
// No config key can ask for one, since the files that it reads can run commands.
func (r Request) listing(paths []string) (discover.Listing, error) {
	forHelmfile := r.Helmfile.File+r.HelmfileOutput != ""
	forAtmos := r.Atmos.Stack+r.AtmosOutput != ""
	switch {
	case (forHelmfile && forAtmos) || ((forHelmfile || forAtmos) && len(paths) > 0):
		return discover.Listing{}, errors.New("paths, a helmfile and an Atmos stack are each a deploy of their own; " +
			"give one of them to a run")
	case forHelmfile:
		others := map[string]deployer.Lister{}
		for _, name := range r.OtherHelmfiles {
			file, environment, _ := strings.Cut(name, ":")
			others[name] = helmfile.Program{File: file, Environment: environment}
		}
		return discover.Listing{Lister: r.Helmfile, Output: r.HelmfileOutput, Others: others}, nil
	case forAtmos:
		return discover.Listing{Lister: r.Atmos, Output: r.AtmosOutput}, nil
	case r.Helmfile.Environment != "" || len(r.OtherHelmfiles) > 0:
		return discover.Listing{}, errors.New("--helmfile-environment and --other-helmfile need --helmfile")
	}
	return discover.Listing{}, nil
}

// prepareFollowing takes the cache's settings from the trusted config, since a change must not bring its own charts.
func (j *Job) prepareFollowing(trusted *config.File, base Base, listing discover.Listing) error {
	r := j.request
	if r.CacheDir == "" && trusted.CacheDir != "" && j.host.posts() {
		if err := j.reading.Confine(trusted.CacheDir); err != nil {
			return err
		}
	}
	cacheDir := cmp.Or(r.CacheDir, trusted.CacheDir, usualCacheDir())
	j.reading.Exclude = append(j.reading.Exclude, cacheDir)

	isOffline := config.IsSet(cmp.Or(r.Offline, trusted.Offline))
	fetcher := fetch.New(cacheDir, isOffline, r.AllowedHosts)
	j.host.OnExit(fetcher.Close)
	j.Following = discover.Following{Fetcher: fetcher, Branch: base.Branch, Listing: listing}
	if name := os.Getenv("GITHUB_REPOSITORY"); name != "" && j.host.posts() {
		j.Remote = cmp.Or(os.Getenv("GITHUB_SERVER_URL"), "https://github.com") + "/" + name
		fetcher.Job.Repository, _ = url.Parse(j.Remote) // without it, the token goes nowhere
		fetcher.Job.Token = j.host.Token
	}
	return nil
}

func usualCacheDir() string {
	parent, err := os.UserCacheDir()
	if err != nil {
		return ".ssa-preflight-cache"
	}
	return filepath.Join(parent, "ssa-preflight")
}

// OpenCheckout lists the repository around the working directory, for a command that has no config file yet.
func OpenCheckout(ctx context.Context, r Request, host Host) (*render.Repository, error) {
	fetcher := fetch.New(cmp.Or(r.CacheDir, usualCacheDir()), config.IsSet(r.Offline), r.AllowedHosts)
	host.OnExit(fetcher.Close)
	return discover.Root{Reading: Reading(r, host, nil)}.Fetching(ctx, fetcher).Reading.Open(".")
}
