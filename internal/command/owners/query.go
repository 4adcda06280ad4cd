package owners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/apiserver"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/verdict"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
	"github.com/ssa-preflight/ssa-preflight/report/wording"
)

// listers bounds the lists in flight, each of which holds a page of hundreds of objects.
const listers = 8

// Query asks about one object, some kinds or all of them, on a live cluster.
type Query struct {
	View
	Server *apiserver.Server
	// Kinds are spelt as for kubectl, and empty for all. Namespace is empty for all, and Name for all objects.
	Kinds, Namespace, Name string
	// Selector narrows the objects by their labels.
	Selector string
}

// refs addresses the object, or the collections. It fails on a namespace that does not exist, which would otherwise
// look like one where nothing happens.
func (q Query) refs(ctx context.Context) ([]kube.Ref, error) {
	refs := q.Server.Catalog.Stored(q.Namespace)
	if q.Kinds != "" {
		resources, err := q.Server.KindsNamed(q.Server.Catalog, q.Kinds)
		if errors.As(err, new(kube.NoSuchKind)) {
			return nil, err
		} else if err != nil {
			return nil, apiserver.Explain(ctx, err).Err()
		}
		refs = seq.Map(resources, func(resource kube.Resource) kube.Ref { return resource.Ref(q.Namespace, q.Name) })
	}
	switch {
	case q.Name != "" && len(refs) != 1:
		return nil, fmt.Errorf("%q is several kinds, and a name needs one", q.Kinds)
	case q.Name != "" && q.Namespace == "" && refs[0].Namespaced:
		return nil, errors.New("a name needs one namespace; pass -n in place of -A")
	}
	namespaces, _ := q.Server.Catalog.Find(kube.Namespace.WithVersion(""))
	if slices.ContainsFunc(refs, func(ref kube.Ref) bool { return ref.Namespace != "" }) {
		if read := q.Server.Read(ctx, namespaces.Ref("", q.Namespace)); read.Body == nil && read.Err == nil {
			return nil, fmt.Errorf("there is no namespace %q; check its name and the context, or pass -A for all",
				q.Namespace)
		}
	}
	return refs, nil
}

func (q Query) newResult(owned *api.Ownership) *api.Result {
	result := &api.Result{
		SchemaVersion: api.SchemaVersion, Command: api.CommandOwners, Ownership: owned, Objects: []api.ObjectResult{},
		Targets: []api.Target{{
			Name:    api.DefaultTarget,
			Cluster: "live", ServerVersion: q.Server.Catalog.ServerVersion, Context: q.Context,
		}},
	}
	result.Verdict = verdict.OfOwners(true, nil)
	for _, group := range seq.Where(q.Server.Catalog.Unavailable, func(string) bool { return q.Kinds == "" }) {
		gap := message.GroupUnavailable.With(message.Evidence{})
		gap.Target, gap.Kind, gap.Name = api.DefaultTarget, "API", group
		result.LeftOut = append(result.LeftOut, wording.Omission(gap))
	}
	return result
}

func (q Query) read(ctx context.Context, ref kube.Ref) (*unstructured.Unstructured, error) {
	live, err := q.Server.Read(ctx, ref).Object(ref)
	if err != nil {
		return nil, apiserver.Explain(ctx, err).Err()
	} else if live == nil {
		return nil, fmt.Errorf("there is no %s; check its name, the namespace and the context", ref.Key())
	}
	return live, nil
}

// Show gives the owners of the object's fields, or sums the objects up by manager.
func (q Query) Show(ctx context.Context) (*api.Result, error) {
	refs, err := q.refs(ctx)
	if err != nil {
		return nil, err
	}
	if q.Name != "" {
		live, err := q.read(ctx, refs[0])
		if err != nil {
			return nil, err
		}
		return q.newResult(q.Object(live)), nil
	}
	var lock sync.Mutex
	summary, failures := Summary{View: q.View}, make([]error, len(refs))
	seq.Parallel(refs, listers, func(index int, ref kube.Ref) {
		_, failures[index] = q.Server.Sweep(ctx, ref, q.Selector, func(object *unstructured.Unstructured) {
			lock.Lock()
			defer lock.Unlock()
			summary.Add(object)
		})
	})
	result := q.newResult(summary.Ownership(q.Namespace))
	return result, account(ctx, result, refs, failures, message.NotAllRead)
}

// account says which collections failed. A refused collection is left out, and any other failure makes the result
// incomplete. It is an error if all failed and the first was refused.
func account(ctx context.Context, result *api.Result, refs []kube.Ref, failures []error, breakdown message.Code) error {
	if len(failures) > 0 && !slices.Contains(failures, nil) && isRefusal(failures[0]) {
		return apiserver.Explain(ctx, failures[0]).Err()
	}
	var broken []string
	var cause string
	for index, failure := range failures {
		if isRefusal(failure) {
			gap := message.KindUnread.With(message.Evidence{})
			gap.Target, gap.Kind, gap.Name = api.DefaultTarget, refs[index].Kind, "*"
			result.LeftOut = append(result.LeftOut, wording.Omission(gap))
		} else if failure != nil {
			broken = append(broken, refs[index].Kind)
			cause = cmp.Or(cause, wording.Say(apiserver.Explain(ctx, failure).Reason))
		}
	}
	if len(broken) > 0 {
		result.Verdict = verdict.OfOwners(false, nil)
		result.Notes = append(result.Notes, wording.Say(breakdown.With(message.Evidence{Names: broken, Detail: cause})))
	}
	return nil
}

// Watch reports the fights of the next period. It calls progress about once a second, and an interruption ends it
// early.
func (q Query) Watch(
	ctx context.Context, period time.Duration, progress func(elapsed time.Duration, changes int),
) (*api.Result, error) {
	refs, err := q.refs(ctx)
	if err == nil && q.Name != "" {
		_, err = q.read(ctx, refs[0])
	}
	if err != nil {
		return nil, err
	}
	// The coordination group serves leader election, whose objects change hands by design.
	refs = slices.DeleteFunc(refs, func(ref kube.Ref) bool { return ref.Group == coordinationv1.GroupName })
	if len(refs) == 0 {
		return nil, errors.New("a Lease changes hands by design, so it is not watched; name another kind, or none")
	}
	watchers := seq.Map(refs, func(ref kube.Ref) *watcher {
		return &watcher{Ledger: q.NewLedger(), server: q.Server, ref: ref, selector: q.Selector}
	})
	seq.Parallel(watchers, listers, func(_ int, w *watcher) { w.failure = w.list(ctx) })
	owned := &api.Ownership{Namespace: q.Namespace, Writers: []api.Writer{}}
	if q.Name != "" {
		owned.Kind, owned.Namespace, owned.Name = refs[0].Kind, refs[0].Namespace, q.Name
	}
	for _, w := range watchers {
		owned.Objects += w.objects
	}
	elapsed := watchFor(ctx, period, watchers, progress)
	owned.WatchedSeconds = elapsed.Round(100 * time.Millisecond).Seconds()

	result := q.newResult(owned)
	failures := seq.Map(watchers, func(w *watcher) error { return w.failure })
	if err := account(context.WithoutCancel(ctx), result, refs, failures, message.WatchBroke); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		result.Verdict = verdict.OfOwners(false, nil)
		result.Notes = append(result.Notes, wording.Say(message.WatchCut.Reason()))
	}
	conclude(result, watchers, elapsed)
	return result, nil
}

func watchFor(
	ctx context.Context, period time.Duration, watchers []*watcher, progress func(time.Duration, int),
) time.Duration {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	var running sync.WaitGroup
	var changes atomic.Int64
	for _, w := range seq.Where(watchers, func(w *watcher) bool { return !isRefusal(w.failure) }) {
		running.Go(func() { w.run(ctx, &changes) })
	}
	ended := make(chan struct{})
	go func() { running.Wait(); close(ended) }()
	for ticks := time.Tick(time.Second); ; {
		progress(time.Since(start), int(changes.Load()))
		select {
		case <-ticks:
		case <-ended:
			return min(time.Since(start), period)
		}
	}
}

func conclude(result *api.Result, watchers []*watcher, elapsed time.Duration) {
	var lapsed, skirmishes, untracked []string
	result.Fights = []api.Fight{}
	for _, w := range watchers {
		fights, brief := w.Fights(elapsed.Seconds())
		result.Fights = append(result.Fights, fights...)
		skirmishes = append(skirmishes, brief...)
		untracked = append(untracked, w.Untracked()...)
		if w.lapsed {
			lapsed = append(lapsed, w.ref.Kind)
		}
	}
	slices.SortFunc(result.Fights, func(a, b api.Fight) int {
		return cmp.Or(b.Writes-a.Writes, cmp.Compare(a.Title(), b.Title()), cmp.Compare(a.Field, b.Field))
	})
	result.Verdict = verdict.OfOwners(result.Verdict == api.VerdictPass, result.Fights)
	if len(lapsed) > 0 {
		result.Remarks = append(result.Remarks, wording.Say(message.WatchLapsed.With(message.Evidence{Names: lapsed})))
	}
	if len(untracked) > 0 {
		remark := message.ChangesUnowned.With(message.Evidence{Names: seq.Set(untracked)})
		result.Remarks = append(result.Remarks, wording.Say(remark))
	}
	if len(skirmishes) > 0 {
		note := message.Skirmishes.With(message.Evidence{Names: seq.Set(skirmishes)})
		result.Notes = append(result.Notes, wording.Say(note))
	}
}
