package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// fetchBase gets the commit before the change. With an error, the result may still have that commit's config file.
func (p *publisher) fetchBase(ctx context.Context) (job.Base, error) {
	commit, err := p.client.FindBase(ctx, p.checkout)
	if err != nil {
		return job.Base{}, err
	}
	folder, err := os.MkdirTemp("", "ssa-preflight-base-")
	if err != nil {
		return job.Base{}, err
	}
	p.cleanups.add(func() { _ = os.RemoveAll(folder) })
	root := filepath.Join(folder, "files")
	var submodules map[string]string
	if err = os.Mkdir(root, 0o755); err == nil {
		submodules, err = p.client.FetchBase(ctx, p.checkout, commit, root)
	}
	if err == nil {
		err = render.LendDependencies(root, p.checkout.Root, p.client.Generated(ctx, p.checkout))
	}
	if err != nil {
		root = filepath.Join(folder, "config")
	}
	fetched := job.Base{ConfigDir: filepath.Join(root, p.prefix)}
	hasConfig, configErr := p.fetchConfig(ctx, commit, root)
	switch {
	case configErr != nil || (err != nil && !hasConfig):
		return job.Base{}, cmp.Or(err, configErr)
	case err == nil:
		fetched.Dir, fetched.Root, fetched.Submodules = fetched.ConfigDir, root, submodules
	}
	return fetched, err
}

// fetchConfig asks for the config file by name if root lacks it. A base without one lets the change set its own terms.
func (p *publisher) fetchConfig(ctx context.Context, commit, root string) (exists bool, err error) {
	name, inside := job.InWorkingDir(cmp.Or(p.flags.Config, config.DefaultPath))
	name = filepath.Join(p.prefix, name)
	if !inside || !filepath.IsLocal(name) {
		return false, nil
	} else if _, err := os.Lstat(filepath.Join(root, name)); err == nil {
		return true, nil
	}
	content, exists, err := p.client.ReadFile(ctx, commit, name)
	if !exists || err != nil {
		return false, err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
		return false, err
	}
	return true, os.WriteFile(filepath.Join(root, name), content, 0o644)
}
