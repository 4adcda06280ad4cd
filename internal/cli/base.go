package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// base is where the commit before the change lies.
type base struct {
	// dir stands where the working directory does in the change. It is empty without a base.
	dir string
	// root is the top of a base that we fetched. It is empty for one that the user gave.
	root string
	// configDir is like dir, for the config file. It is empty when the base is only rendered output.
	configDir string
	// branch is the one that the change is merged into, where a pipeline says so.
	branch string
	// submodules are those of a base that we fetched, if GitHub has listed them.
	submodules map[string]string
	// expected is set when the run judges a change, even if its base could not be had.
	expected, isFile bool
}

// top is the folder that stands for the top of the checkout.
func (b base) top() string {
	depth := render.Options{}.FromTop(".")
	if b.root != "" || b.isFile || depth == "." {
		return cmp.Or(b.root, b.dir)
	}
	return filepath.Join(b.dir, strings.Repeat("../", strings.Count(depth, "/")+1))
}

// reading is how the base is read, where the change is read with the given options.
func (b base) reading(head render.Options) render.Options {
	reading := head
	reading.Dir, reading.MayBeEmpty, reading.Exclude = b.dir, true, nil
	for _, path := range head.Exclude {
		if relative, inside := inWorkingDir(path); inside && path != b.dir {
			reading.Exclude = append(reading.Exclude, filepath.Join(b.dir, relative))
		}
	}
	if len(reading.Roots) > 0 {
		reading.Roots = append(slices.Clone(reading.Roots), b.top())
	}
	return reading
}

// checkoutFor is nil if the base is only rendered output, or if some manifests come from outside the working directory.
func (b base) checkoutFor(roots []discover.Root, head render.Options) *discover.Base {
	isOutside := func(path string) bool {
		relative, inside := inWorkingDir(path)
		return !inside || !filepath.IsLocal(relative)
	}
	isGenerated := slices.ContainsFunc(roots, func(root discover.Root) bool { return slices.ContainsFunc(root.Paths, isOutside) })
	if b.dir == "" || b.isFile || isGenerated {
		return nil
	}
	return &discover.Base{Reading: b.reading(head), Submodules: b.submodules}
}

func givenBase(path string) (base, error) {
	switch info, err := os.Stat(path); {
	case path == "":
		return base{}, nil
	case err != nil:
		return base{}, fmt.Errorf("--base: %w; give a checkout of the base branch", err)
	case info.IsDir():
		return base{dir: path, configDir: path, expected: true}, nil
	}
	return base{dir: path, expected: true, isFile: true}, nil
}

// inWorkingDir spells a path relative to the working directory, if it lies there.
func inWorkingDir(path string) (relative string, inside bool) {
	if !filepath.IsAbs(path) {
		return path, path != model.Stdin
	}
	workingDir, _ := os.Getwd()
	relative = render.Within(workingDir, path)
	return cmp.Or(relative, path), relative != ""
}

// readBaseConfig returns the config whose gate settings count. A change must not set its own terms.
func (j *job) readBaseConfig(head *config.File, path string, base base) *config.File {
	path, inside := inWorkingDir(path)
	if !inside || base.configDir == "" { // the config is the workflow's own, or there is none to compare it with
		if inside && head.Version != 0 {
			j.remarks = append(j.remarks, "the base's config file is not at hand, so this change's own was used")
		}
		if base.dir != "" {
			j.BaseConfig, j.SameConfig = head, true
		}
		return head
	}
	before, err := config.Load(base.configDir, path, false, ConfigNames)
	if err != nil {
		j.notes = append(j.notes, "The base's config file cannot be read, so the defaults stand in for it: "+escape.Code(err.Error()))
		before = &config.File{}
	}
	j.BaseConfig, j.SameConfig = before, err == nil && reflect.DeepEqual(before, head)
	if !slices.Equal(before.FailOn, head.FailOn) {
		j.notes = append(j.notes, "`failOn` comes from the base's config file. The new value counts once this change is merged.")
	}
	return before
}

func (j *job) baseSettings(target string) (settings config.Settings, known bool) {
	before := j.BaseConfig.Target(target)
	return cmp.Or(before, &config.Target{}).Over(j.BaseConfig.Settings), before != nil
}

// trustedSettings takes the deployer and the manager from the base: under an owner's own name, nothing
// conflicts with it. Any other setting also changes the prediction and not the deploy, so it gets a remark.
func (j *job) trustedSettings(target config.Target, settings, fromFlags config.Settings) config.Settings {
	before, known := j.baseSettings(target.Name)
	head, trusted := fromFlags.Over(settings), fromFlags.Over(before)
	// With nothing in the base to go by, a first config or a new target could never be checked.
	unprecedented := !known && discover.DeployerOf(before)+before.FieldManager == "" && (j.BaseConfig.Version == 0 || len(j.BaseConfig.Targets) > 0)
	if !unprecedented && (discover.DeployerOf(head) != discover.DeployerOf(trusted) || head.FieldManager != trusted.FieldManager) {
		j.notes = append(j.notes, fmt.Sprintf("The deployer and the manager of %s come from the base's config file. The new ones count once this change is merged.", escape.Code(target.Name)))
		settings.Deployer, settings.FieldManager = before.Deployer, before.FieldManager
		settings.Application, settings.Kustomization = before.Application, before.Kustomization
		head = fromFlags.Over(settings)
	}

	dropsPath := slices.ContainsFunc(trusted.Paths, func(path string) bool { return !slices.Contains(head.Paths, path) })
	head.Paths, trusted.Paths = nil, nil
	if dropsPath || !reflect.DeepEqual(head, trusted) || (known && j.BaseConfig.Target(target.Name).Cluster != target.Cluster) {
		j.remarks = append(j.remarks, fmt.Sprintf("this change itself alters the settings of %s in the config file", escape.Code(target.Name)))
	}
	return settings
}

// baseRoot is nil when the base cannot hold the target's sources.
func (j *job) baseRoot(head discover.Root, fromFlags config.Settings, base base) *discover.Root {
	before, known := j.baseSettings(head.Name)
	root := &discover.Root{Target: config.Target{Name: head.Name, Settings: fromFlags.Over(before)}, File: j.BaseConfig, Reading: head.Reading}
	if !known && len(fromFlags.Paths) == 0 && (len(j.BaseConfig.Targets) > 0 || (len(before.Paths) == 0 && len(head.Paths) > 0)) {
		return nil // a new target: nothing in it was ever deployed there
	}

	root.Reading, root.Flags = base.reading(head.Reading), head.Flags
	reading, settings := &root.Reading, &root.Settings
	generated := base.isFile
	settings.MapFiles(func(path string) string {
		relative, inside := inWorkingDir(path)
		// A path that climbs out of a base given by the user could land in the change itself.
		escapes := !filepath.IsLocal(relative) && (base.root == "" || !strings.HasPrefix(filepath.Join(base.dir, relative)+"/", base.root+"/"))
		generated = generated || !inside || escapes
		return relative
	})
	// Which chart the base deployed was written in its pipeline, which the change may have edited.
	head.Reading.Repo = head.Repo
	isRemote := slices.ContainsFunc(head.Paths, func(path string) bool { _, is := head.Reading.RemoteChartAt(path); return is })
	switch {
	case isRemote && (len(fromFlags.Paths) > 0 || fromFlags.Repo+fromFlags.ChartVersion != ""):
		return nil
	case generated && (base.root != "" || len(settings.Values)+len(settings.SetFile) > 0):
		return nil
	case generated: // the base is what the same step generated from the base branch
		reading.Dir, settings.Paths = "", []string{base.dir}
	}
	return root
}

func (j *job) remarkOnDroppedTargets(head *config.File) {
	for _, before := range j.BaseConfig.Targets {
		if head.Target(before.Name) == nil {
			j.remarks = append(j.remarks, fmt.Sprintf("this change removes the target %s, which was not checked", escape.Code(before.Name)))
		}
	}
}
