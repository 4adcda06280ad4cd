package parity

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// deployer is a real program with one kind of apply.
type deployer struct {
	name         string
	tool         tool
	isServerSide bool
}

// Argo CD comes first, so that a case added for another deployer does not change the names in its recordings.
var deployers = []deployer{
	{"argocd", argoCD{}, true},
	{"argocd-client-side", argoCD{}, false},
	{"kubectl", kubectl{}, true},
	{"kubectl-client-side", kubectl{}, false},
	{"helm", helm{}, true},
	{"helm-client-side", helm{}, false},
	{"flux", kustomizeController{}, true},
	{"flux-helm", helmController{}, true},
}

// tool drives a real program, and describes the same deploy to the check.
type tool interface {
	// need skips the test if the program is missing.
	need(t *testing.T, of *trial)
	// start runs what all of a batch's deploys share.
	start(ctx context.Context, b *batch) error
	// files are the trial's folder in the repository, which is named like its namespace.
	files(b *batch, t *trial, r revision) files
	// target is the trial's entry in the config file, without its name.
	target(b *batch, t *trial) map[string]any
	// deploy runs the program once. An error means that it gave no answer.
	deploy(ctx context.Context, b *batch, t *trial, r revision) (attempt, error)
}

// attempt is how one run of a real deployer ended.
type attempt struct {
	failed  bool
	message string
	// named are the objects that it blames. A message may blame none.
	named []objectID
}

// outcome is what really happened to a head.
type outcome struct {
	// Failed and Message are those of the first attempt, and Named is what any attempt at the whole head blames.
	Failed  bool       `json:"failed"`
	Message string     `json:"message,omitempty"`
	Named   []objectID `json:"named,omitempty"`
	// IsComplete is set when the head was deployed in the end, perhaps by force.
	// If it was not, Refused is what the last attempt blames.
	IsComplete bool       `json:"complete"`
	Refused    []objectID `json:"refused,omitempty"`
	// Hidden are the objects that failed once those before them were dropped.
	// HasAllFailures is set when that led to a deploy that passed, so that no other object can be failing.
	Hidden         []objectID `json:"hidden,omitempty"`
	HasAllFailures bool       `json:"hasAllFailures"`

	// Before and After are the cluster around the attempts, and Hooks the hooks as those created them.
	Before, After, Hooks state `json:"-"`
}

func outcomeOf(attempts []attempt) outcome {
	first, last := attempts[0], attempts[len(attempts)-1]
	return outcome{
		Failed:         first.failed,
		Message:        first.message,
		Named:          seq.Set(seq.Flat(attempts, func(each attempt) []objectID { return each.named })),
		IsComplete:     !last.failed,
		Refused:        last.named,
		HasAllFailures: !last.failed,
	}
}

// deployInsistently deploys a revision. If it fails for a reason that the check goes past, such as a conflict,
// it does what the check assumes that a person would do next.
func (b *batch) deployInsistently(ctx context.Context, t *trial, r revision) ([]attempt, error) {
	first, err := t.deployer.tool.deploy(ctx, b, t, r)
	if err != nil || !first.failed {
		return []attempt{first}, err
	}
	var second attempt
	switch program := t.deployer.tool.(type) {
	case kubectl:
		second, err = program.insist(ctx, b, t, r, first)
	case helm:
		if !program.hasOnlyConflicts(first) {
			return []attempt{first}, nil
		}
		second, err = program.run(ctx, b, t, r, "--server-side=true", "--force-conflicts")
	default:
		return []attempt{first}, nil
	}
	return []attempt{first, second}, err
}

// findHiddenFailures drops the objects that a deployer has stopped at, and deploys again until nothing fails.
// The check goes on past a failure, and this shows whether what it finds there is real.
func (b *batch) findHiddenFailures(ctx context.Context, t *trial) error {
	if t.deployer.tool == (kubectl{}) { // it goes on by itself
		t.real.HasAllFailures = true
	}
	rest, blamed := t.head, t.real.Refused
	for !t.real.HasAllFailures && len(blamed) > 0 {
		smaller := rest.without(blamed)
		if len(smaller.all()) == len(rest.all()) || len(smaller.manifests) == 0 {
			break
		}
		rest = smaller
		next, err := t.deployer.tool.deploy(ctx, b, t, rest)
		if err != nil {
			return err
		}
		blamed = next.named
		t.real.Hidden = append(t.real.Hidden, blamed...)
		t.real.HasAllFailures = !next.failed
	}
	return nil
}

// blamedIn finds the objects that a message of Helm's or Flux's names.
func blamedIn(message string, r revision) []objectID {
	return seq.Pick(r.all(), func(d document) (objectID, bool) {
		kind, name := d.object.GetKind(), regexp.QuoteMeta(d.object.GetName())
		plural := strings.ToLower(strings.TrimSuffix(kind, "y")) + "(ie)?s"
		spellings := []string{
			fmt.Sprintf(`\b(%s|%s)(\.\S+)? "%s" (is|in namespace|already)`, kind, plural, name),
			fmt.Sprintf(`/%s;? \S+ Kind=%s\b`, name, kind),
			fmt.Sprintf(`"%s" with kind %s\b`, name, kind),
			fmt.Sprintf(`name: "%s" namespace: "[^"]*" from "[^"]*": no matches for kind "%s"`, name, kind),
			// Flux's message goes on to list the objects that it has applied, in the same spelling.
			fmt.Sprintf(`\b%s/(\S+/)?%s (\S+ failed|not found|namespace not|immutable|metadata\.)`, kind, name),
		}
		return d.id, slices.ContainsFunc(spellings, func(pattern string) bool {
			return regexp.MustCompile(pattern).MatchString(message)
		})
	})
}
