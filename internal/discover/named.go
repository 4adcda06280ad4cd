package discover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/flux"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// namesDeclaration reports whether the root has --application or --kustomization.
func (r Root) namesDeclaration() bool { return r.Application+r.Kustomization != "" }

// commit is a target as the change or its base has it.
type commit struct {
	Root
	repository *render.Repository
	declared   model.Object
}

// followNamed follows the declaration that the target names, once for each unit that its paths hold.
func (r *Search) followNamed(
	ctx context.Context, target Root, root follow.Root, given func() ([]model.Spec, error),
) ([]model.Spec, error) {
	declared, err := r.declarationOf(ctx, target)
	if err != nil {
		return nil, err
	}
	units, err := given()
	if err != nil {
		return nil, err
	}
	head := &commit{target, root.Head, declared}
	base := r.baseOfNamed(ctx, target, &root)
	objects := seq.Flat(units, func(unit model.Spec) []model.Object { return unit.Objects })
	recognise(&root, append(objects, declared))

	var specs []model.Spec
	for _, unit := range units {
		own, err := r.startAt(ctx, root, unit, head, base)
		if err != nil {
			return nil, err
		}
		r.followed = append(r.followed, own)
		specs = append(specs, r.following().Specs(ctx, own)...)
	}
	return specs, nil
}

// baseOfNamed is nil, and leaves the root without a base, if the base's declaration cannot be had.
func (r *Search) baseOfNamed(ctx context.Context, target Root, root *follow.Root) *commit {
	if target.Base == nil {
		return nil
	}
	before := *target.Base
	before.Cluster = target.Cluster
	if !before.namesDeclaration() { // the change adds the setting, and not the deployer
		before.Application, before.Kustomization = target.Application, target.Kustomization
		before.Deployer = target.Deployer
	}
	declared, err := r.declarationOf(ctx, before)
	root.BaseIsOutput = before.Reading.Dir == ""
	if root.BaseIsOutput && err == nil {
		root.Base, err = root.Head.Before(before.Reading)
	}
	if err != nil {
		root.Base = nil
		root.Note(message.BaseUnread, message.Evidence{Err: err})
	}
	if root.Base == nil {
		return nil
	}
	return &commit{before, root.Base, declared}
}

// startAt gives the root of one unit of the paths. The base may be nil.
func (r *Search) startAt(
	ctx context.Context, root follow.Root, unit model.Spec, head, base *commit,
) (_ follow.Root, err error) {
	if unit.Chart != nil && head.Kustomization != "" { // a HelmRelease deploys it, and not the Kustomization
		if problem := head.declared.Problem; problem != nil && r.Purpose != deployer.Listing {
			return root, fmt.Errorf("cannot read %s: %w", head.Kustomization, problem.Err())
		}
		unit = flux.ChartUnder(head.declared.Manifest, unit)
		if base == nil {
			unit.Before = nil
		} else if unit.Before != nil {
			unit.Before = new(flux.ChartUnder(base.declared.Manifest, *unit.Before))
		}
		root.Given, err = r.draftGiven(ctx, root.Cluster, []model.Spec{unit})
		return root, err
	}
	before := unit.Before
	if unit.Removal != 0 {
		before = &unit
	} else if root.Named, err = r.named(head, unit); err != nil {
		return root, err
	}
	if base != nil && before != nil {
		root.NamedBefore, err = r.named(base, *before)
	}
	if err != nil {
		root.Note(message.BaseUnread, message.Evidence{Err: err})
	}
	if root.NamedBefore == nil {
		root.Base = nil
	}
	return root, nil
}

// named joins a commit's declaration with one unit of its paths.
func (r *Search) named(in *commit, unit model.Spec) (_ *follow.Named, err error) {
	paths := &deployer.Paths{Spec: unit, DefaultNamespace: r.Clusters.Targets[in.Cluster].DefaultNamespace()}
	paths.Deployer = DeployerOf(in.Settings)
	if unit.Chart != nil {
		err = in.openChart(paths)
	} else if folder := in.sourceFolder(); folder != "" {
		// The deployer reads the folder in its own way, and accounts for its files.
		paths.Tree, paths.Folder, paths.FileUse = in.repository.Tree, folder, model.FileUse{}
		paths.Notes = seq.Where(paths.Notes, func(note message.Reason) bool { return note.Code == message.BaseUnread })
	}
	if err != nil {
		return nil, err
	}
	return &follow.Named{Object: in.declared, Paths: paths}, nil
}

// sourceFolder is the only path, as the repository names it, if that is a kustomization or the declaration's own
// folder. Any other folder may hold rendered output or a part of the source, and so counts as its files.
func (c *commit) sourceFolder() string {
	if len(c.Paths) != 1 || c.Paths[0] == model.Stdin {
		return ""
	}
	name := c.repository.NameOf(c.Paths[0])
	if name == "" || !c.repository.IsFolder(name) {
		return ""
	}
	_, tool := resourceOf(c.Settings)
	stated := fields.Or(c.declared.Manifest.Object, "", strings.Split(tool.Describe().Folder, ".")...)
	if c.repository.KustomizationIn(name) != "" || (stated != "" && render.Clean(stated) == name) {
		return name
	}
	return ""
}

// openChart finds the files of the paths' chart, which the deployer renders with the declaration's values.
func (c *commit) openChart(paths *deployer.Paths) (err error) {
	reading, location := c.Reading, paths.Chart.Root
	reading.Repo, reading.Version = c.Repo, c.ChartVersion
	for _, path := range c.Paths {
		wanted, isRemote := reading.RemoteChartAt(path)
		if !isRemote || (path != location && redact.Address(path) != location) {
			continue
		}
		var problem *message.Problem
		if paths.Packaged, problem = reading.Fetch(wanted); problem != nil {
			return problem.Err()
		}
		return nil
	}
	info, err := os.Stat(reading.Resolve(location))
	switch name := c.repository.NameOf(location); {
	case err != nil:
	case !info.IsDir():
		paths.Packaged, err = render.ReadChartArchive(reading.Resolve(location))
	case name != "" && c.repository.IsFolder(name):
		paths.Tree, paths.Folder = c.repository.Tree, name
	default:
		paths.Folder = "."
		paths.Tree, err = reading.ReadTree(render.Canonical(reading.Resolve(location)))
	}
	return err
}

// declarationOf reads the Application or the Kustomization that a root names: from its file, or else the live one.
// One that the cluster does not give has only its name, and a Problem.
func (r *Search) declarationOf(ctx context.Context, root Root) (declared model.Object, err error) {
	if root.Application != "" && root.Kustomization != "" {
		return declared, errors.New(
			"both an Application and a Flux Kustomization are given; keep the one that deploys this target")
	}
	reference, tool := resourceOf(root.Settings)
	kind, file := tool.Describe().Resource, root.Reading.Resolve(reference)
	if err := root.Reading.Confine(file); err != nil {
		return declared, err
	}
	text, err := yamledit.ReadFile(file, yamledit.MaxFileSize)
	isFileName := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
	switch {
	case errors.Is(err, os.ErrNotExist) && strings.Count(reference, "/") == 1 && !isFileName:
		namespace, name, _ := strings.Cut(reference, "/")
		key := kube.Key{GroupKind: kind, Namespace: namespace, Name: name}
		declared, err = r.liveDeclaration(ctx, root.Cluster, key)
	case err != nil:
		err = fmt.Errorf("cannot read the %s; give its file, or NAMESPACE/NAME for the live one: %w", kind.Kind, err)
	default:
		declared, err = declarationIn(root.Reading, render.Written{Name: reference, Shown: reference, Text: text}, kind)
	}
	if err != nil {
		return declared, err
	}
	return declared, known.Validate(model.Spec{Deployer: DeployerOf(root.Settings), Resource: declared.Manifest})
}

func (r *Search) liveDeclaration(ctx context.Context, alias string, key kube.Key) (model.Object, error) {
	live := aliases{r}.LookUp(ctx, alias, key)
	switch {
	case live.Object != nil:
		return model.Object{Manifest: live.Object}, nil
	case live.Problem != nil:
		return model.Object{Manifest: key.Stub("v1"), Problem: live.Problem}, nil
	}
	return model.Object{}, fmt.Errorf(
		"%s is neither a file nor in the cluster or its state; give its file, or NAMESPACE/NAME", key)
}

func declarationIn(reading render.Options, file render.Written, kind schema.GroupKind) (model.Object, error) {
	if _, err := render.Decode(file.Shown, file.Text, false); err != nil {
		return model.Object{}, err
	}
	objects := seq.Where(reading.Documents(file), func(object model.Object) bool {
		return object.Manifest != nil && kube.KeyOf(object.Manifest).GroupKind == kind
	})
	if len(objects) != 1 {
		return model.Object{}, fmt.Errorf("%s holds %d objects of the kind %s; give a file with exactly one",
			file.Shown, len(objects), kind)
	}
	return objects[0], nil
}
