package render

import (
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// editedDisk has other texts for some files.
type editedDisk struct {
	plainDisk
	texts map[string]string
}

func (d editedDisk) text(path string) (string, error) {
	if text, isEdited := d.texts[Canonical(path)]; isEdited {
		return text, nil
	}
	return d.plainDisk.text(path)
}

func (d editedDisk) ReadFile(path string) ([]byte, error) {
	if text, isEdited := d.texts[Canonical(path)]; isEdited {
		return []byte(text), nil
	}
	return d.plainDisk.ReadFile(path)
}

// KustomizationOf is the file of the kustomization in a folder, or empty. Both are named as reports show them.
func (o Options) KustomizationOf(folder string) string {
	candidates := seq.Map(kustomizationNames, func(name string) string { return filepath.Join(folder, name) })
	return seq.First(candidates, func(file string) bool {
		info, err := os.Stat(o.Resolve(file))
		return folder != "" && err == nil && !info.IsDir()
	})
}

// BuildEdited builds a kustomization as if the files had these texts. It is nil if that fails.
func (o Options) BuildEdited(folder string, texts map[string]string) []*unstructured.Unstructured {
	edited := editedDisk{plainDisk{filesys.MakeFsOnDisk(), o}, map[string]string{}}
	for file, text := range texts {
		edited.texts[Canonical(o.Resolve(file))] = text
	}
	settings := krusty.MakeDefaultOptions()
	// No restriction is needed: the deployer's own build has passed, and the roots still confine this build.
	settings.LoadRestrictions = types.LoadRestrictionsNone
	disk := o.watch(edited, Canonical(o.Resolve(folder)))
	built, err := disk.build(krusty.MakeKustomizer(settings).Run)
	objects, _ := disk.objects(built, err, false)
	return model.Manifests(objects)
}
