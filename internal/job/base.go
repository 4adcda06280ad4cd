package job

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// Base is where the commit before the change lies.
type Base struct {
	// Dir stands where the working directory does in the change. It is empty without a base.
	Dir string
	// Root is the top of a base that we fetched. It is empty for one that the user gave.
	Root string
	// ConfigDir is like Dir, for the config file. It is empty when the base is only rendered output.
	ConfigDir string
	// Branch is the one that the change is merged into, where a pipeline says so.
	Branch string
	// Submodules are those of a base that we fetched, if GitHub has listed them.
	Submodules map[string]string
	// Expected is set when the run judges a change, even if its base could not be had.
	Expected bool

	// isRendered is set when Dir is a file of manifests, or stands for the objects.
	isRendered bool
	objects    []model.Object
}

// BaseAt is the base that a user names: a checkout, or a file of rendered output. With no path, there is none.
func BaseAt(path string) (Base, error) {
	if path == "" {
		return Base{}, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Base{}, fmt.Errorf("--base: %w; give a checkout of the base branch", err)
	case info.IsDir():
		return Base{Dir: path, ConfigDir: path, Expected: true}, nil
	}
	return Base{Dir: path, Expected: true, isRendered: true}, nil
}

// BaseOf is a base whose objects are in memory.
func BaseOf(objects []model.Object) Base {
	return Base{Dir: model.Stdin, Expected: true, isRendered: true, objects: objects}
}

// top is the folder that stands for the top of the checkout.
func (b Base) top() string {
	depth := render.Options{}.FromTop(".")
	if b.Root != "" || b.isRendered || depth == "." {
		return cmp.Or(b.Root, b.Dir)
	}
	return filepath.Join(b.Dir, strings.Repeat("../", strings.Count(depth, "/")+1))
}

// reading is how the base is read, where the change is read with the given options.
func (b Base) reading(head render.Options) render.Options {
	reading := head
	reading.Dir, reading.Objects = b.Dir, b.objects
	reading.MayBeEmpty, reading.Exclude = true, nil
	for _, path := range head.Exclude {
		if relative, inside := InWorkingDir(path); inside && path != b.Dir {
			reading.Exclude = append(reading.Exclude, filepath.Join(b.Dir, relative))
		}
	}
	if len(reading.Roots) > 0 {
		reading.Roots = append(slices.Clone(reading.Roots), b.top())
	}
	return reading
}

// checkoutFor is nil if the base is only rendered output, or if some manifests come from outside the working directory.
func (b Base) checkoutFor(roots []discover.Root, head render.Options) *discover.Base {
	isOutside := func(path string) bool {
		relative, inside := InWorkingDir(path)
		return !inside || !filepath.IsLocal(relative)
	}
	isGenerated := func(root discover.Root) bool { return slices.ContainsFunc(root.Paths, isOutside) }
	if b.Dir == "" || b.isRendered || slices.ContainsFunc(roots, isGenerated) {
		return nil
	}
	return &discover.Base{Reading: b.reading(head), Submodules: b.Submodules}
}

// holds is false of a path that climbs out of the base, and so could land in the change itself.
func (b Base) holds(relative string) bool {
	if filepath.IsLocal(relative) {
		return true
	}
	return b.Root != "" && strings.HasPrefix(filepath.Join(b.Dir, relative)+"/", b.Root+"/")
}

// InWorkingDir spells a path relative to the working directory, if it lies there.
func InWorkingDir(path string) (relative string, inside bool) {
	if !filepath.IsAbs(path) {
		return path, path != model.Stdin
	}
	workingDir, _ := os.Getwd()
	relative = render.Within(workingDir, path)
	return cmp.Or(relative, path), relative != ""
}

// baseRoot is a target as the base has it. It is nil for a new target, and when the base cannot hold its sources.
func (j *Job) baseRoot(head discover.Root, fromFlags config.Settings, base Base) (_ *discover.Root, isUnknown bool) {
	before, isKnown := j.baseSettings(head.Name)
	getsFirstPaths := len(before.Paths) == 0 && len(head.Paths) > 0
	if !isKnown && len(fromFlags.Paths) == 0 && (len(j.BaseConfig.Targets) > 0 || getsFirstPaths) {
		return nil, false // a new target: nothing in it was ever deployed there
	}
	root := &discover.Root{
		Target: config.Target{Name: head.Name, Settings: fromFlags.Over(before)},
		File:   j.BaseConfig, Reading: base.reading(head.Reading), Flags: head.Flags,
	}
	isGenerated := base.isRendered
	root.MapFiles(func(path string) string {
		relative, inside := InWorkingDir(path)
		isGenerated = isGenerated || !inside || !base.holds(relative)
		return relative
	})

	head.Reading.Repo = head.Repo
	isRemote := slices.ContainsFunc(head.Paths, func(path string) bool {
		_, isChart := head.Reading.RemoteChartAt(path)
		return isChart
	})
	switch {
	case isRemote && (len(fromFlags.Paths) > 0 || fromFlags.Repo+fromFlags.ChartVersion != ""):
		return nil, true // which chart the base deployed was written in its pipeline, which the change may have edited
	case isGenerated && (base.Root != "" || len(root.Values)+len(root.SetFile) > 0):
		return nil, true
	case isGenerated: // the base is what the same step generated from the base branch
		root.Reading.Dir, root.Paths = "", []string{base.Dir}
	}
	return root, false
}
