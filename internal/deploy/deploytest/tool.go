package deploytest

import (
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Tool is a deployer made for a test.
type Tool struct {
	deployer.Plain
	// Adjust changes how it treats the object.
	Adjust func(*model.Treatment)
	// Ignored is a field that it is set to leave alone. HasSetting is set when it offers such a setting.
	Ignored    string
	HasSetting bool
}

// AlwaysForces never fails on ownership, as Flux and Argo CD do not.
var AlwaysForces = Tool{Plain: deployer.Plain{Forces: true}}

// Treat calls Adjust.
func (t Tool) Treat(_ deployer.Object, treatment *model.Treatment) {
	if t.Adjust != nil {
		t.Adjust(treatment)
	}
}

// Ignores is true of the Ignored field.
func (t Tool) Ignores(_ deployer.Object, path fields.Path) (bool, message.Code) {
	return path.String() == t.Ignored, ""
}

// Cede offers the setting, if it has one.
func (t Tool) Cede(deployer.Object, []fields.Path) []message.Remedy {
	if t.HasSetting {
		return []message.Remedy{{Action: message.IgnoreDifferences}}
	}
	return nil
}

// Force has a flag for that.
func (Tool) Force(deployer.Object) message.Evidence {
	return message.Evidence{Snippet: "deploy --force"}
}
