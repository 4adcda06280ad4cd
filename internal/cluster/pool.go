package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Pool is the connections of one run, each opened when a unit first needs it.
type Pool struct {
	Options
	// Targets has the cluster of each target's alias, and Mapped that of each alias which a flag maps.
	Targets, Mapped map[string]Address

	// Otherwise, if set, is the cluster of every other alias.
	Otherwise Address
	// standIns have the empty sandboxes that are kept apart.
	standIns map[string]Address

	lock   sync.Mutex
	opened map[Address]func() (*Connection, error)
	slot   Slot
}

// AddressOf is zero for an alias that nothing maps.
func (p *Pool) AddressOf(alias string) Address {
	return cmp.Or(p.standIns[alias], p.Targets[alias], p.Mapped[alias], p.Otherwise)
}

// StandIn gives an alias that nothing maps an empty sandbox.
func (p *Pool) StandIn(alias string) {
	p.addStandIn(alias, Address{Mode: Embedded, StandsFor: alias, IsUnmapped: true})
}

// apart joins an alias and the name of a deploy. No alias has it.
const apart = "\x00"

// SetApart gives a new alias for an empty sandbox like that of the given one, for the deploy with that name.
func (p *Pool) SetApart(alias, name string) string {
	address := p.AddressOf(alias)
	address.StandsFor = alias + apart + name
	p.addStandIn(address.StandsFor, address)
	return address.StandsFor
}

func (p *Pool) addStandIn(alias string, address Address) {
	if p.standIns == nil {
		p.standIns = map[string]Address{}
	}
	p.standIns[alias] = address
}

// ContextOf is what commands call a cluster. Among several, one whose context is unknown goes by its alias,
// so that no command runs on the wrong one.
func (p *Pool) ContextOf(connection *Connection, alias string) string {
	addresses := sets.New(slices.Collect(maps.Values(p.Targets))...)
	addresses.Insert(slices.Collect(maps.Values(p.Mapped))...)
	if len(addresses) < 2 && !connection.IsUnmapped {
		alias = ""
	}
	alias, _, _ = strings.Cut(alias, apart)
	return cmp.Or(connection.ContextName(), alias)
}

// Connect opens the address on first use.
func (p *Pool) Connect(ctx context.Context, address Address) (*Connection, error) {
	p.lock.Lock()
	if p.opened == nil {
		p.opened = map[Address]func() (*Connection, error){}
	}
	if p.opened[address] == nil {
		p.opened[address] = sync.OnceValues(func() (*Connection, error) {
			return Open(ctx, address, p.Options, &p.slot)
		})
	}
	open := p.opened[address]
	p.lock.Unlock()
	return open()
}

// ConnectionOf is nil for an alias that nothing maps.
func (p *Pool) ConnectionOf(ctx context.Context, alias string) (*Connection, error) {
	address := p.AddressOf(alias)
	if address == (Address{}) {
		return nil, nil
	}
	return p.Connect(ctx, address)
}

// Close closes all that were opened.
func (p *Pool) Close() {
	for _, open := range p.opened {
		if connection, err := open(); err == nil {
			connection.Close()
		}
	}
}
