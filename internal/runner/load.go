package runner

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/source"
	"github.com/ssa-preflight/ssa-preflight/preflight"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// deploy is what one version of a part deploys: a chart, or everything that is not a chart.
type deploy struct {
	Version
	chart *source.Chart
	// objects are set from the start, or for a chart once it is rendered.
	objects []api.Object
	// neighbours are the target's other manifests, which may bring a chart's Namespace or CRDs.
	neighbours []api.Object
	options    preflight.Options
	// liveSettings is the Application or Kustomization to read from the cluster, if no file holds it.
	liveSettings *kube.Key
}

// load reads every target before any cluster is contacted. Each chart is a release, and so a part of its own.
func (r *Runner) load(targets []Target) ([]*part, error) {
	r.Status("reading manifests")
	var parts []*part
	for _, target := range targets {
		heads, notes, err := r.loadVersion(target.Head)
		if err != nil {
			return nil, (&part{name: target.Name}).blame(len(targets), err)
		}
		var bases []*deploy
		if target.Base != nil {
			if bases, _, err = r.loadVersion(*target.Base); err != nil {
				notes = append(notes, "The base cannot be read, so every finding counts as new: "+plain.Code(plain.Shorten(err.Error(), 300)))
			}
		}
		for _, head := range heads {
			each := &part{Runner: r, name: target.Name, cluster: target.Cluster, head: head, notes: notes}
			if head.chart != nil && len(heads) > 1 {
				each.name = path.Join(target.Name, head.chart.Root)
			}
			if index := slices.IndexFunc(bases, head.succeeds); index >= 0 {
				each.base = bases[index]
			}
			parts, notes = append(parts, each), nil
		}
	}
	return parts, nil
}

// succeeds reports whether this is the same deploy as an earlier one. Another release, or a
// move to or from a chart, is not: equal objects may then meet other owners.
func (d *deploy) succeeds(earlier *deploy) bool {
	if d.Settings.Release != earlier.Settings.Release || (d.chart == nil) != (earlier.chart == nil) {
		return false
	}
	return d.chart == nil || (d.chart.Name == earlier.chart.Name && (d.chart.Root == earlier.chart.Root || d.Settings.Release != ""))
}

func (r *Runner) loadVersion(version Version) (deploys []*deploy, notes []string, err error) {
	settings := version.Settings
	template := deploy{Version: version, options: r.Options}
	options := &template.options
	options.Deployer, options.FieldManager = settings.EffectiveDeployer(), settings.FieldManager
	options.Namespace, options.EnforceNamespace = settings.Namespace, settings.Namespace != ""
	install := settings.Install.Resolved()
	options.Apply, options.Install = settings.Upgrade.Resolved(), &install
	options.Rules, options.Managers = version.Rules, version.Managers
	options.Release = api.Release{Name: settings.Release, TakeOwnership: config.IsSet(settings.TakeOwnership)}
	for _, file := range settings.Values {
		options.Release.Arguments = append(options.Release.Arguments, "--values", file)
	}
	for _, assignment := range settings.Set {
		key, _, _ := strings.Cut(assignment, "=") // the value may be a password
		options.Release.Arguments = append(options.Release.Arguments, "--set", key+"=VALUE")
	}
	if err := template.findDeployerObject(); err != nil {
		return nil, nil, err
	}
	if err := options.Validate(); err != nil {
		return nil, nil, err
	}

	reading := version.Reading
	reading.Values, reading.Set = settings.Values, settings.Set
	sources, err := source.Load(settings.Paths, reading)
	switch {
	case err != nil:
		return nil, nil, err
	case len(sources.Charts) > 1 && settings.Release != "":
		return nil, nil, fmt.Errorf("the paths hold %d charts and one release name; check one chart, or list each as a target in the config file", len(sources.Charts))
	case len(sources.Charts) == 0 && len(settings.Values)+len(settings.Set) > 0 && !reading.MayBeEmpty:
		return nil, nil, errors.New("values are given, but the paths hold no chart; pass the folder that has Chart.yaml")
	}
	if len(sources.Objects) > 0 || len(sources.Charts) == 0 {
		loose := template
		loose.objects = sources.Objects
		deploys = append(deploys, &loose)
	}
	for _, chart := range sources.Charts {
		release := template
		release.chart, release.neighbours = chart, sources.Objects
		deploys = append(deploys, &release)
	}
	if sources.PassedOver > 0 {
		notes = append(notes, fmt.Sprintf("Passed over %s with no Kubernetes manifest.", plain.Count(sources.PassedOver, "file")))
	}
	if len(sources.Bases) > 0 {
		notes = append(notes, fmt.Sprintf("Checked only as part of another kustomization: %s. Name one as a path if it is also deployed by itself.", plain.Code(plain.List(sources.Bases))))
	}
	return deploys, notes, nil
}

// findDeployerObject reads the Application or the Flux Kustomization from its file, or notes its live name.
func (d *deploy) findDeployerObject() error {
	key, reference := kube.Key{}, d.Settings.Application
	key.Group, key.Kind = "argoproj.io", "Application"
	switch {
	case reference != "" && d.Settings.Kustomization != "":
		return errors.New("both an Application and a Flux Kustomization are given; keep the one that deploys this target")
	case d.Settings.Kustomization != "":
		key.Group, key.Kind, reference = "kustomize.toolkit.fluxcd.io", "Kustomization", d.Settings.Kustomization
	case reference == "":
		return nil
	}

	file := reference
	if !filepath.IsAbs(file) {
		file = filepath.Join(d.Reading.Dir, file)
	}
	if err := d.Reading.Confine(file); err != nil {
		return err
	}
	text, err := document.ReadFile(file, document.MaxFileSize)
	isFileName := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
	if errors.Is(err, os.ErrNotExist) && strings.Count(reference, "/") == 1 && !isFileName {
		key.Namespace, key.Name, _ = strings.Cut(reference, "/")
		d.liveSettings = &key
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the %s; give its file, or NAMESPACE/NAME for the live one: %w", key.Kind, err)
	}
	objects, err := source.Decode(reference, text)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return kube.KeyOf(o).GroupKind != key.GroupKind })
	if len(objects) != 1 {
		return fmt.Errorf("%s holds %d objects of the kind %s; give a file with exactly one", reference, len(objects), key.GroupKind)
	}
	d.options.DeployerObject = objects[0]
	return nil
}
