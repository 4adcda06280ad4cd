package source

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/ssa-preflight/ssa-preflight/internal/document"
	"github.com/ssa-preflight/ssa-preflight/internal/plain"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// watchedDisk is the file system that Kustomize builds from. It records what is read,
// and refuses what would leave the workspace or the machine.
type watchedDisk struct {
	filesys.FileSystem
	options Options
	root    string
	texts   map[string]string
	// rootFile is the top kustomization, and askedForOrigins whether its author wants the annotation that we add.
	rootFile        string
	askedForOrigins bool
	isComponent     bool
	refusal         error
}

var (
	remoteEntry = regexp.MustCompile(`(?i)^(git::|[a-z+]+://|github\.com[/:]|[\w.-]+@[\w.-]+[:/])`)
	// A generator's `key=URL`, and the configuration of a built-in transformer, are fetched too.
	remoteValue = regexp.MustCompile(`(?i)^([^=\s]+=)?https?://\S*$`)
	builtin     = regexp.MustCompile(`apiVersion["']?: *["']?builtin`)
)

func (d *watchedDisk) ReadFile(path string) ([]byte, error) {
	content, err := d.read(path)
	if err != nil && !os.IsNotExist(err) && d.refusal == nil {
		if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() {
			d.refusal = err // Kustomize takes a failed read for a missing file
		}
	}
	return content, err
}

func (d *watchedDisk) read(path string) ([]byte, error) {
	if err := d.options.Confine(path); err != nil {
		return nil, err
	}
	text, err := document.ReadFile(path, document.MaxFileSize)
	if err != nil {
		return nil, err
	}
	d.texts[canonical(path)] = text
	isKustomization := slices.Contains(kustomizationNames, filepath.Base(path))
	if isKustomization || builtin.MatchString(text) {
		for _, each := range document.Split(text) {
			value, _ := each.Decode()
			if findRemote("", value) {
				return nil, fmt.Errorf("%s refers to a remote resource, and fetching one would run git or call out; vendor it, or pipe `kustomize build` to `-`", d.options.display(path))
			}
		}
	}
	if !isKustomization || filepath.Dir(path) != d.root {
		return d.FileSystem.ReadFile(path) // a generator takes the bytes as they are
	}

	var top types.Kustomization
	if err := top.Unmarshal([]byte(text)); err != nil {
		return nil, fmt.Errorf("%s: %w", d.options.display(path), err)
	}
	d.rootFile, d.isComponent = path, top.Kind == types.ComponentKind
	if d.askedForOrigins = slices.Contains(top.BuildMetadata, types.OriginAnnotations); !d.askedForOrigins {
		top.BuildMetadata = append(top.BuildMetadata, types.OriginAnnotations)
	}
	return yaml.Marshal(top)
}

// findRemote looks under the keys whose values Kustomize loads.
func findRemote(key string, node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(node)), func(name string) bool { return findRemote(name, node[name]) })
	case []any:
		return slices.ContainsFunc(node, func(item any) bool { return findRemote(key, item) })
	case string:
		switch strings.ToLower(key) {
		case "resources", "bases", "components", "generators", "transformers", "validators":
			if strings.Contains(node, "\n") { // inline configuration
				inline, _ := document.Document{Text: node, LastKeyWins: true}.Decode()
				return findRemote("", inline)
			}
			return remoteEntry.MatchString(node)
		case "path", "paths", "files", "env", "envs", "crds", "configurations", "patchesstrategicmerge", "targetfilepath":
			return remoteValue.MatchString(node)
		}
	}
	return false
}

func (o Options) buildKustomization(in input) (result loaded) {
	disk := &watchedDisk{FileSystem: filesys.MakeFsOnDisk(), options: o, root: canonical(in.path), texts: map[string]string{}}
	settings := krusty.MakeDefaultOptions()
	settings.Reorder = krusty.ReorderOptionUnspecified // as `kustomize build`
	built, err := krusty.MakeKustomizer(settings).Run(disk, disk.root)
	for file := range disk.texts {
		result.consumed = append(result.consumed, file)
		if folder := filepath.Dir(file); folder != disk.root && slices.Contains(kustomizationNames, filepath.Base(file)) {
			result.consumed = append(result.consumed, folder)
		}
	}
	if disk.isComponent && !in.named {
		return result // it means nothing without the overlay that includes it
	}

	source := api.Source{File: o.display(cmp.Or(disk.rootFile, in.path)), Renderer: api.RendererKustomize, Root: o.display(in.path)}
	if err = cmp.Or(disk.refusal, err); err != nil {
		result.objects = []api.Object{broken(source, api.CauseRender, disk.explain(err, source.Root))}
		return result
	}
	result.built = true
	written := map[string][]api.Object{}
	result.objects = seq.Map(built.Resources(), func(each *resource.Resource) api.Object { return disk.object(each, source, written) })
	return result
}

// quoted matches where Kustomize's errors start to quote the user's content, which may be a Secret's.
var quoted = regexp.MustCompile("(?s)(invalid literal source|unknown anchor|cannot unmarshal|cannot decode|is not a valid key name|invalid map key|contains invalid utf8|map\\[|[{\\[`\n]).*")

func (d *watchedDisk) explain(err error, root string) string {
	text := strings.ReplaceAll(err.Error(), canonical(d.options.Dir)+string(filepath.Separator), "")
	if d.refusal != nil && !strings.Contains(text, "yaml:") {
		return "Kustomize cannot build it: " + text + "."
	}
	if strings.Contains(text, "is not a valid key name") || strings.Contains(text, "illegal key") {
		text = "a generator's env file has a line that is not KEY=VALUE"
	}
	if quoted.MatchString(text) {
		text = strings.TrimRight(quoted.ReplaceAllString(text, "$1"), "{[`\n ") + " …"
	}
	return fmt.Sprintf("Kustomize cannot build it: %s. Run %s for the full message, which may quote a Secret. Plugins and Helm charts stay off here; pipe their output to `-`.",
		plain.Code(plain.Shorten(text, 500)), plain.Code("kustomize build "+plain.Shell(root)))
}

// object traces a built resource to the document that it came from.
func (d *watchedDisk) object(built *resource.Resource, source api.Source, written map[string][]api.Object) api.Object {
	origin, _ := built.GetOrigin()
	if !d.askedForOrigins {
		if err := built.SetOrigin(nil); err != nil {
			return broken(source, api.CauseRender, "Its annotations are not a map of strings. Correct them.")
		}
	}
	text, err := built.AsYAML()
	value, _ := document.Document{Text: string(text)}.Decode()
	content, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return broken(source, api.CauseRender, "Kustomize built something that is not an object. Run `kustomize build` to see it.")
	}
	object := api.Object{Manifest: &unstructured.Unstructured{Object: content}, Source: source}
	if origin == nil {
		return object
	}
	file := canonical(filepath.Join(d.root, cmp.Or(origin.Path, origin.ConfiguredIn)))
	object.Source.File = d.options.display(file)
	if _, known := written[file]; !known && origin.Path != "" {
		documents, _ := d.options.Cache.decode(d.texts[file])
		written[file] = seq.Flat(documents, func(each decoded) []api.Object { return each.objects(object.Source) })
	}
	// An overlay may have put a prefix or a suffix on the name.
	candidates := slices.DeleteFunc(slices.Clone(written[file]), func(o api.Object) bool {
		return o.Manifest == nil || o.Manifest.GetKind() != built.GetKind() || !strings.Contains(built.GetName(), o.Manifest.GetName())
	})
	if len(candidates) == 1 {
		object.Source = candidates[0].Source
	}
	return object
}
