package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

func TestOnlyReads(t *testing.T) {
	event := func(agent, verb, query string) string {
		return fmt.Sprintf(`{"userAgent": %q, "verb": %q, "requestURI": "/api/v1/namespaces/a%s"}`+"\n", agent, verb, query)
	}
	read := event("ssa-preflight", "get", "")
	for name, test := range map[string]struct {
		log    string
		passes bool
	}{
		"reads":                {read + event("ssa-preflight", "list", ""), true},
		"a dry run":            {event("ssa-preflight", "patch", "?dryRun=All"), true},
		"another's write":      {read + event("kubectl", "patch", ""), true},
		"a write":              {read + event("ssa-preflight", "patch", "?force=true"), false},
		"a delete":             {read + event("ssa-preflight", "delete", ""), false},
		"none of our requests": {event("kubectl", "get", ""), false},
		"an empty log":         {"", false},
	} {
		log := filepath.Join(t.TempDir(), "audit.log")
		if err := os.WriteFile(log, []byte(test.log), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := onlyReads(log); (err == nil) != test.passes {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The shapes are timed against the same live objects, so they must differ only in their spelling.
func TestEveryShapeOfFileHasTheSameObjects(t *testing.T) {
	want, err := render.Decode("documents", documents(3, 7), false)
	if err != nil || len(want) != 3 {
		t.Fatalf("got %d objects, and %v", len(want), err)
	}
	for name, shape := range map[string]func(count, replicas int) string{"a List": list, "one line": listOnOneLine} {
		got, err := render.Decode(name, shape(3, 7), false)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, want)
		}
	}
}
