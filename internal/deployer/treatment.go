package deployer

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Treat works out what the tool does with an object.
func Treat(tool Deployer, object Object) model.Treatment {
	u, profile := object.Unit, tool.Describe()
	treatment := model.Treatment{
		ServerSide: u.ServerSide,
		Force:      u.Force,
		Metadata:   map[kube.MetadataKey]string{},
		WrongType:  message.WrongType,
	}
	if json.Unmarshal([]byte(kube.Annotation(kube.LastApplied).On(object.Live)), &treatment.Previous) != nil {
		treatment.Previous = nil
	}
	// A mark that the tool has written stays, even where we cannot work out its value.
	for _, mark := range profile.Marks {
		if value := mark.On(object.Live); value != "" && mark.On(object.Manifest) == "" {
			treatment.Metadata[mark] = value
		}
	}
	treatment.Deployer, treatment.AlwaysForces = profile.Title, profile.Forces
	treatment.Ignores = func(path fields.Path) (bool, message.Code) { return tool.Ignores(object, path) }
	tool.Treat(object, &treatment)
	if !treatment.ServerSide || profile.Forces {
		treatment.Absorb(u.FieldManager)
	}
	treatment.Force = treatment.Force || !treatment.ServerSide // only an apply can conflict
	treatment.KeepsLastApplied = !treatment.ServerSide && !treatment.FromRecord && !treatment.Replace
	return treatment
}

// Body is the manifest as the tool sends it. The manifest itself is untouched.
func Body(t model.Treatment, object Object) (body map[string]any, dropped []string) {
	body = maps.Clone(object.Manifest.Object)
	metadata := cloneSection(body, "metadata")
	delete(metadata, "namespace")
	if object.Key.Namespace != "" {
		metadata["namespace"] = object.Key.Namespace
	}
	for mark, value := range t.Metadata {
		// A section that is not a map stays as it is, so that the server sees the fault.
		_, isMap := metadata[mark.Section].(map[string]any)
		if isMap || metadata[mark.Section] == nil {
			cloneSection(metadata, mark.Section)[mark.Key] = value
		}
	}
	if t.Normalize != nil {
		dropped = t.Normalize(body)
	}
	return body, dropped
}

func cloneSection(parent map[string]any, name string) map[string]any {
	section := map[string]any{}
	original, _ := parent[name].(map[string]any)
	maps.Copy(section, original)
	parent[name] = section
	return section
}

// ObjectOf gives a change's object as a deployer takes it.
func ObjectOf(c *model.Change) Object {
	return Object{
		Object: c.Object, Unit: c.Unit, Key: c.Key(), Live: c.Before, Owners: c.Owners, Untouched: c.Untouched,
	}
}
