package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/deploy/record"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// attempt is what a deployer has done with one item.
type attempt struct {
	*record.Record
	item *deployer.Item
	// hasEnded is set once the driver has said how the item fared, with an error, a problem or neither.
	hasEnded bool
	err      error
	problem  *message.Problem
}

// failure is the server's refusal behind the item's error, or else the library's own error. It is nil for a success.
func (a *attempt) failure() error {
	switch {
	case a.err == nil && !a.GivenUp:
		return nil
	case a.Refusal != nil:
		return a.Refusal
	case errors.Is(a.err, record.ErrUnserved):
		return a.err
	}
	return ownError{a.err}
}

// session is a deployer.Session.
type session struct {
	*batch
	ctx context.Context

	lock     sync.Mutex
	attempts map[*deployer.Item]*attempt
	// own are the attempts on what the tool writes for itself.
	own      []*attempt
	problems []*message.Problem
	err      error
}

// deploy runs the unit's driver on all that is to be sent.
func (b *batch) deploy(ctx context.Context) {
	if b.server.Failure != nil {
		return
	}
	b.assumePrerequisites()
	s := b.newSession(ctx)
	var items, leaving []*deployer.Item
	for _, e := range seq.Where(b.checked, isOpen) {
		// Units that share an object race for it, so each meets it as the cluster has it.
		if err := b.journal.Undo(ctx, e.ref.Key()); err != nil {
			e.settle(apiserver.Explain(ctx, err))
		} else if mayBeSent(b.unit, e.live.Err) {
			e.attempt = s.open(e, b.subjectOf(e))
			items = append(items, e.attempt.item)
		}
	}
	for _, e := range b.leaving {
		known := e.live
		if known.Body == nil {
			known.Body, known.Err = json.Marshal(e.Manifest.Object)
		}
		e.attempt = s.open(e, record.Subject{
			Ref: e.ref, Bearing: e.bearing, Guards: b.bearings.GuardsOf(e.ref),
			Account: b.account, Known: &known, NeverDeleted: e.isSpared,
		})
		leaving = append(leaving, e.attempt.item)
	}
	s.drive(deployer.Deploy{Unit: b.unit, Items: items, Leaving: leaving, Departure: b.departure})

	b.outcome.Pruned = map[kube.Key]model.Pruning{}
	for _, e := range b.leaving {
		if pruning, isDecided := e.attempt.pruning(); isDecided {
			b.outcome.Pruned[e.ref.Key()] = pruning
		}
	}
	if !b.unit.Drift { // a scan is about the objects alone
		b.outcome.Refusals = s.refusals()
	}
}

// mayBeSent is true of an object that was read, and in a check of one that only may not be.
func mayBeSent(u *model.Unit, readFailure error) bool {
	return readFailure == nil || (apierrors.IsForbidden(readFailure) && !u.Drift)
}

// assumePrerequisites takes to be deployed what the unit rests on, and neither the cluster nor the round has so far.
// It comes from a unit that is not checked, or from one that races with this one.
func (b *batch) assumePrerequisites() {
	if b.unit.Drift {
		return
	}
	for _, e := range b.prerequisites {
		isMissing := e.live.Body == nil && e.live.Err == nil && b.journal.Serves(e.ref.Resource)
		if (isMissing || b.redefines(e)) && e.Manifest.GetName() != "" {
			b.journal.Assume(e.ref, e.bearing, deployer.NewItem(*e.Object, e.ref).Body, b.unit.FieldManager, e.live)
		}
	}
}

// redefines is true of a CRD that another unit changes, or that has a version which the cluster lacks.
func (b *batch) redefines(e *entry) bool {
	isNew := func(resource kube.Resource) bool { return !b.server.Catalog.Serves(resource) }
	return b.unit.Redefined[e.Manifest] || slices.ContainsFunc(kube.Defined(e.Manifest), isNew)
}

func (b *batch) subjectOf(e *entry) record.Subject {
	subject := record.Subject{
		Ref: e.ref, Manifest: e.Manifest, Bearing: e.bearing, Guards: b.bearings.GuardsOf(e.ref),
		Account: b.account, NeverCreated: b.unit.Drift,
	}
	if e.Manifest.GetName() == "" {
		subject.Known, subject.Manifest = &kube.Read{}, nil
	}
	return subject
}

func (b *batch) newSession(ctx context.Context) *session {
	return &session{batch: b, ctx: ctx, attempts: map[*deployer.Item]*attempt{}}
}

func (s *session) open(e *entry, subject record.Subject) *attempt {
	a := &attempt{Record: s.journal.Open(subject), item: deployer.NewItem(*e.Object, e.ref)}
	a.item.Untouched = e.untouched
	s.lock.Lock()
	defer s.lock.Unlock()
	s.attempts[a.item] = a
	return a
}

func (s *session) attemptAt(item *deployer.Item) *attempt {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.attempts[item]
}

func (s *session) drive(deploy deployer.Deploy) {
	deploy.Session = s
	s.Abort(recovered(func() { s.tool.Deploy(s.ctx, deploy) }))
	for _, a := range s.attempts {
		a.Close()
	}
}

// recovered turns a library's panic into an error, as it would end the deployer's own program too.
// The panic's text is left out, since it may quote an object.
func recovered(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed (%T)", cause)
		}
	}()
	work()
	return nil
}

func (s *session) Transport(item *deployer.Item) http.RoundTripper {
	a := s.attemptAt(item)
	find := func(resource schema.GroupVersionResource, _, _ string) (*record.Record, kube.Ref) {
		ref := a.Ref
		ref.Version = resource.Version
		if resource.GroupResource() != ref.GroupResource() {
			return nil, ref
		}
		return a.Record, ref
	}
	return record.Transport{Context: s.ctx, Find: find}
}

func (s *session) Concealing(reveals func(*deployer.Item, error) bool) http.RoundTripper {
	type address struct {
		schema.GroupResource
		namespace, name string
	}
	byAddress, items := map[address]*record.Record{}, map[*record.Record]*deployer.Item{}
	for _, a := range s.attempts {
		byAddress[address{a.Ref.GroupResource(), a.Ref.Namespace, a.Ref.Name}] = a.Record
		items[a.Record] = a.item
	}
	find := func(resource schema.GroupVersionResource, namespace, name string) (*record.Record, kube.Ref) {
		// The path of a Namespace reads as one in that very namespace.
		found := cmp.Or(
			byAddress[address{resource.GroupResource(), namespace, name}],
			byAddress[address{resource.GroupResource(), "", name}],
		)
		if found == nil {
			return nil, kube.Ref{}
		}
		return found, found.Ref
	}
	tells := func(r *record.Record, refusal error, dryRun bool) bool { return dryRun && reveals(items[r], refusal) }
	return record.Transport{Context: s.ctx, Find: find, Reveals: tells}
}

func (s *session) Concurrency() int {
	if len(s.definitions) > cap(s.engine.deploySlots.definitions) {
		return 2 * cap(s.engine.deploySlots.definitions)
	}
	return s.engine.workers
}

func (s *session) Each(items []*deployer.Item, work func(*deployer.Item)) {
	bearingOf := func(item *deployer.Item) admission.Bearing { return s.attemptAt(item).Bearing }
	for _, stage := range admission.Stages(items, bearingOf) {
		seq.Parallel(stage, s.engine.workers, func(_ int, item *deployer.Item) {
			s.engine.deploySlots.hold(item.Ref, func() {
				if err := recovered(func() { work(item) }); err != nil {
					s.Done(item, err)
				}
			})
		})
	}
}

func (s *session) Live(item *deployer.Item) *unstructured.Unstructured {
	live, _ := s.attemptAt(item).Read(s.ctx, item.Ref).Object(item.Ref) // the change says why there is none
	return live
}

func (s *session) Own(manifest *unstructured.Unstructured) *deployer.Item {
	e := &entry{Object: &model.Object{Manifest: manifest}, ref: s.server.Catalog.Address(manifest, s.unit.Namespace)}
	a := s.open(e, record.Subject{
		Ref: e.ref, Bearing: s.bearingOf(e, kube.Read{}), Account: s.account, Known: &kube.Read{}, SandboxOnly: true,
	})
	s.lock.Lock()
	defer s.lock.Unlock()
	s.own = append(s.own, a)
	return a.item
}

func (s *session) Serves(item *deployer.Item) bool { return s.journal.Serves(item.Ref.Resource) }

func (s *session) LacksKind(kind schema.GroupVersionKind) bool {
	resource := kube.Resource{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}
	return s.engine.connection.LacksKind(kind) && !s.journal.Serves(resource)
}

func (s *session) LacksNamespace(name string) bool {
	key := kube.NamespaceKey(name)
	isBrought := slices.ContainsFunc(s.byKey[key], func(e *entry) bool { return e.related })
	return !isBrought && !s.journal.Has(key) && s.engine.connection.Lacks(s.ctx, key)
}

func (s *session) Done(item *deployer.Item, err error) {
	a := s.attemptAt(item)
	a.hasEnded, a.err = true, cmp.Or(a.err, err)
}

func (s *session) Settle(item *deployer.Item, problem *message.Problem) {
	a := s.attemptAt(item)
	a.hasEnded, a.problem = true, cmp.Or(a.problem, problem)
}

func (s *session) Unserved(item *deployer.Item) { s.Done(item, record.ErrUnserved) }

func (s *session) Refuse(problem *message.Problem) {
	s.lock.Lock()
	defer s.lock.Unlock()
	isSame := func(earlier *message.Problem) bool { return earlier.Reason.Identity() == problem.Reason.Identity() }
	if !slices.ContainsFunc(s.problems, isSame) {
		s.problems = append(s.problems, problem)
	}
}

func (s *session) Abort(err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.err = cmp.Or(s.err, err)
}

// refusals are the failures that are about no manifest: the tool's own, and those of its other requests.
func (s *session) refusals() []*model.Change {
	u := s.unit
	denied, rest := seq.Split(s.leaving, func(e *entry) bool { return kube.IsDenial(e.attempt.failure()) })
	for _, e := range denied {
		s.Refuse(s.refusalOfDelete(e))
	}
	others := append(seq.Map(rest, func(e *entry) *attempt { return e.attempt }), s.own...)
	failures := seq.Pick(others, func(a *attempt) (error, bool) { return a.failure(), a.failure() != nil })
	if s.err != nil && s.ctx.Err() == nil { // each object says that the run was stopped
		failures = append(failures, ownError{s.err})
	}
	for _, err := range failures {
		whole := &model.Change{Unit: u, Treatment: model.Treatment{Deployer: s.tool.Describe().Title}}
		// The error may quote any of the unit's objects.
		whole.Sensitive = redact.SensitiveIn(redact.Origin{
			Manifest: kube.Key{}.Stub(""), IsSecret: u.HasSecretInput, OnlySafe: u.SafeValues, Guard: u.Guard,
		})
		s.Refuse(Probe{batch: s.batch}.classify(s.ctx, whole, err))
	}
	return seq.Map(s.problems, func(problem *message.Problem) *model.Change {
		object := model.Object{Source: u.Place(), Problem: problem}
		return &model.Change{Object: object, Unit: u, Answer: model.Answer{Status: problem.Status, Failure: problem}}
	})
}
