package model

import (
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Managers are the user's own descriptions of field managers.
type Managers []api.Manager

// Identify says who is behind an owner, by these descriptions first.
func (m Managers) Identify(owner managedfields.Owner) managedfields.Manager {
	for _, own := range m {
		row := managedfields.Manager{
			Name: own.Name, Operation: own.Operation, Subresource: own.Subresource,
			Class: managedfields.Class(own.Class), Description: own.Description, Fields: own.Fields, Custom: true,
		}
		if row.Matches(owner) {
			return row
		}
	}
	return managedfields.Identify(owner)
}
