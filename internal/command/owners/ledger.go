package owners

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

const (
	// fewestWrites is one more than a hot-fix and its revert.
	fewestWrites = 3
	keptValues   = 3
)

// party is one writer. The units of one deployer share its manager's name, and only their marks tell them apart.
// The zero party stands for a writer that the server did not record.
type party struct {
	managedfields.Owner
	unit kube.Key
}

// holding is who owns an object's fields at one moment.
type holding struct {
	entries managedfields.Entries
	// units are those whose marks the object bears, by their deployers' managers.
	units map[string]kube.Key
}

func holdingOf(object *unstructured.Unstructured) holding {
	held := holding{entries: managedfields.EntriesOf(object)}
	for _, entry := range held.entries {
		if id := known.UnitBehind(entry.Owner, object); id.Name != "" {
			if held.units == nil {
				held.units = map[string]kube.Key{}
			}
			held.units[entry.Manager] = id
		}
	}
	return held
}

func (h holding) parties(entries managedfields.Entries) []party {
	return seq.Map(entries, func(entry *managedfields.Entry) party {
		return party{anyVersion(entry.Owner), h.units[entry.Manager]}
	})
}

// turn counts a party's writes to one field.
type turn struct {
	party
	writes int
	values []any
	hidden bool
	// fields is the most that it has owned of the object.
	fields int
}

// dispute is the history of one field that has changed hands.
type dispute struct {
	path  fields.Path
	turns []*turn
	// last wrote it most recently.
	last party
}

// Ledger follows one collection's objects from change to change, and keeps count of the fields that change hands.
type Ledger struct {
	View
	held     map[kube.Key]holding
	disputes map[kube.Key]map[string]*dispute
	// latest has each object that has a dispute.
	latest map[kube.Key]*unstructured.Unstructured
	// untracked counts the changes to each object that records no owner.
	untracked map[kube.Key]int
}

// NewLedger knows no object yet.
func (v View) NewLedger() *Ledger {
	return &Ledger{
		View: v, held: map[kube.Key]holding{}, disputes: map[kube.Key]map[string]*dispute{},
		latest: map[kube.Key]*unstructured.Unstructured{}, untracked: map[kube.Key]int{},
	}
}

// Start takes an object's owners as they are, and counts nothing. It needs only the metadata.
func (l *Ledger) Start(object *unstructured.Unstructured) {
	l.held[kube.KeyOf(object)] = holdingOf(object)
}

// Forget drops a deleted object, but not its disputes.
func (l *Ledger) Forget(object *unstructured.Unstructured) { delete(l.held, kube.KeyOf(object)) }

// Record compares a changed object with its last form.
func (l *Ledger) Record(object *unstructured.Unstructured) {
	key, after := kube.KeyOf(object), holdingOf(object)
	before, wasKnown := l.held[key]
	l.held[key] = after
	if !wasKnown {
		return
	} else if len(after.entries) == 0 {
		l.untracked[key]++
	}
	for _, path := range touched(before, after) {
		was, is := before.parties(before.entries.Owning(path)), after.parties(after.entries.Owning(path))
		isKept := slices.ContainsFunc(is, func(each party) bool { return slices.Contains(was, each) })
		ownsBeneath := func(entry *managedfields.Entry) bool { return entry.OwnsBeneath(path) }
		switch {
		case isKept || isRoutine(object, path):
		case len(is) > 0 && len(was) > 0:
			l.take(object, path, was[0], is[0], after)
		case len(is) > 0 && l.disputes[key][path.String()] != nil: // it is put back
			l.take(object, path, party{}, is[0], after)
		case len(was) > 0 && !slices.ContainsFunc(after.entries, ownsBeneath):
			if by := remover(before, after, was); !slices.Contains(was, by) {
				l.take(object, path, was[0], by, after)
			}
		}
	}
	if l.disputes[key] != nil {
		l.latest[key] = object
	}
}

// touched lists the fields that an entry has gained or lost. For a manager that now writes for another unit, it lists
// the labels and annotations that name the unit.
func touched(before, after holding) []fields.Path {
	changed := func(from, to holding) []fields.Path {
		return seq.Flat(from.entries, func(entry *managedfields.Entry) []fields.Path {
			twin := to.entries.Find(entry.Owner)
			switch {
			case from.units[entry.Manager] != to.units[entry.Manager]:
				return seq.Where(entry.Leaves(), known.NamesUnit)
			case entry.SameFields(twin):
				return nil
			}
			return fields.Paths(entry.Fields().Leaves().Difference(twin.Fields()))
		})
	}
	return seq.Unique(slices.Concat(changed(before, after), changed(after, before)), fields.Path.String)
}

// isRoutine is true of the fields that change hands by design.
func isRoutine(object *unstructured.Unstructured, path fields.Path) bool {
	text, _ := fields.At(object, path).(string)
	isLock := strings.Contains(text, `"holderIdentity"`) ||
		strings.HasSuffix(fields.Name(path, -1), "kubernetes.io/leader")
	return fields.Name(path, 0) == "status" || path.Equals(kube.LastAppliedPath) || isLock
}

// remover is whoever left a field without an owner. The server records that only if the same write set something else.
func remover(before, after holding, losers []party) party {
	wrote := after.parties(seq.Where(after.entries, func(entry *managedfields.Entry) bool {
		twin := before.entries.Find(entry.Owner)
		return twin == nil || twin.Time != entry.Time || !entry.Fields().Difference(twin.Fields()).Empty()
	}))
	firstLoser := seq.First(wrote, func(each party) bool { return slices.Contains(losers, each) })
	firstWriter := seq.First(wrote, func(party) bool { return true })
	return cmp.Or(firstLoser, firstWriter)
}

// take counts a write by which the field went from one party to another.
func (l *Ledger) take(object *unstructured.Unstructured, path fields.Path, from, to party, held holding) {
	key := kube.KeyOf(object)
	if l.disputes[key] == nil {
		l.disputes[key] = map[string]*dispute{}
	}
	d := cmp.Or(l.disputes[key][path.String()], &dispute{path: path, last: from})
	l.disputes[key][path.String()] = d
	if d.last == to {
		return
	}
	own := seq.First(d.turns, func(each *turn) bool { return each.party == to })
	if own == nil {
		own = &turn{party: to}
		d.turns = append(d.turns, own)
	}
	d.last = to
	own.writes++
	own.fields = max(own.fields, held.entries.Find(to.Owner).Fields().Size())
	stored := storedPath(object, path)
	value := fields.At(object, stored)
	isKnown := slices.ContainsFunc(own.values, func(other any) bool { return fields.Equal(other, value) })
	if value != nil && !l.sensitiveIn(object).Value(stored, value).IsShown() {
		own.hidden = true
	} else if !isKnown && len(own.values) < keptValues {
		own.values = append(own.values, value)
	}
}

func (d *dispute) writes() (writes int) {
	for _, each := range d.turns {
		writes += each.writes
	}
	return writes
}

// isFight needs a party that came back, so that a field handed down a line of writers is none.
func (d *dispute) isFight() bool {
	return d.writes() >= fewestWrites && slices.ContainsFunc(d.turns, func(each *turn) bool { return each.writes > 1 })
}

// Fights are the fields that changed hands again and again within so many seconds.
// Skirmishes name the fields that went there and back once.
func (l *Ledger) Fights(seconds float64) (fights []api.Fight, skirmishes []string) {
	for key, disputes := range l.disputes {
		for _, d := range disputes {
			if d.isFight() {
				fights = append(fights, l.fight(l.latest[key], d, seconds))
			} else if d.writes() > 1 {
				field := l.sensitiveIn(l.latest[key]).Field(d.path)
				skirmishes = append(skirmishes, key.String()+" "+field.String())
			}
		}
	}
	return fights, skirmishes
}

// Untracked names the objects that changed often enough for a fight, and that do not say who wrote.
func (l *Ledger) Untracked() []string {
	return seq.Pick(slices.Collect(maps.Keys(l.untracked)), func(key kube.Key) (string, bool) {
		return key.String(), l.untracked[key] >= fewestWrites
	})
}
