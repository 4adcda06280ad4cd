package deployer

import (
	"encoding/json"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Treat describes what the tool does with an object.
func Treat(tool Deployer, object Object) model.Treatment {
	u, profile := object.Unit, tool.Describe()
	treatment := model.Treatment{
		Deployer: profile.Title, AlwaysForces: profile.Forces,
		ServerSide: u.ServerSide, Force: u.Force, WrongType: message.WrongType,
	}
	if json.Unmarshal([]byte(kube.Annotation(kube.LastApplied).On(object.Live)), &treatment.Previous) != nil {
		treatment.Previous = nil
	}
	treatment.Ignores = func(path fields.Path) (bool, message.Code) { return tool.Ignores(object, path) }
	tool.Treat(object, &treatment)
	if !treatment.ServerSide || profile.Forces {
		treatment.Absorb(u.FieldManager)
	}
	treatment.Force = treatment.Force || !treatment.ServerSide // only an apply can conflict
	return treatment
}

// ObjectOf gives a change's object as a deployer takes it.
func ObjectOf(c *model.Change) Object {
	return Object{
		Object: c.Object, Unit: c.Unit, Key: c.Key(), Live: c.Before, Owners: c.Owners, Untouched: c.Untouched,
	}
}
