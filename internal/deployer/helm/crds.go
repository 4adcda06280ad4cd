package helm

import (
	"slices"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// refuseEmptyCRDs adds an entry for each file in crds/ that holds no object, on which an install stops.
// An upgrade does not read crds/, and a controller that always forces applies that folder with code of its own.
// See installCRDs in https://github.com/helm/helm/blob/v4.3.2/pkg/action/install.go
func (r release) refuseEmptyCRDs(u *model.Unit) {
	if u.Drift || u.Installed.Exists || u.Helm.SkipCRDs || r.Forces {
		return
	}
	for _, name := range u.EmptyCRDs {
		entry := model.Object{Source: u.Place(), Problem: message.EmptyCRDFile.With(message.Evidence{File: name})}
		u.Objects = append(slices.Clip(u.Objects), entry)
		u.Untouched = append(u.Untouched, false)
	}
}
