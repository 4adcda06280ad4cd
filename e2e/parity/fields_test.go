package parity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file has all that the comparison of two objects leaves out. Nothing that a deployer decides belongs here.

// flat has an object's values as JSON, by their paths. It has an entry "managedFields[WRITER]" for each field manager,
// and "managedFields[WRITER] PATH" for each field that one owns. Their order and times depend on the clock.
type flat map[string]string

var (
	// allocated matches the fields for which a server picks a value at random, unless it is given one.
	allocated = regexp.MustCompile(`^\.spec\.(clusterIP|clusterIPs\[\d+]|healthCheckNodePort|ports\[\d+]\.nodePort)$`)
	// jobUID matches the labels in which the server repeats a Job's uid.
	jobUID = regexp.MustCompile(`[lL]abels\.(batch\.kubernetes\.io/)?controller-uid$`)
)

// flatten hides each allocated value for which isGiven is false.
func flatten(object *unstructured.Unstructured, isGiven func(value string) bool) flat {
	values := flat{}
	content := object.DeepCopy().Object
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", name)
	}
	ignoresStatus := hasStatusFromElsewhere(object)
	if ignoresStatus {
		delete(content, "status")
	}
	values.add("", content)
	for path, value := range values {
		isRandom := object.GetKind() == "Service" && allocated.MatchString(path) && !isGiven(value)
		if isRandom || (object.GetKind() == "Job" && jobUID.MatchString(path)) {
			values[path] = "(random)"
		}
	}

	for _, entry := range object.GetManagedFields() {
		if ignoresStatus && entry.Subresource == "status" {
			continue
		}
		writer := strings.TrimSpace(fmt.Sprintln(entry.Manager, entry.Operation, entry.APIVersion, entry.Subresource))
		prefix := "managedFields[" + writer + "]"
		values[prefix] = "present"
		owned := &fieldpath.Set{}
		if err := owned.FromJSON(strings.NewReader(entry.FieldsV1.String())); err != nil {
			values[prefix] = "unreadable: " + err.Error()
		}
		owned.Iterate(func(path fieldpath.Path) { values[prefix+" "+path.String()] = "owned" })
	}
	return values
}

// hasStatusFromElsewhere reports whether something other than the deployer writes the object's status during a deploy:
// the server's controllers a CRD's, its admission a quota's, and the janitor a hook's.
func hasStatusFromElsewhere(object *unstructured.Unstructured) bool {
	kind := kube.KeyOf(object).GroupKind
	return kind == kube.CRD || kind == kube.Quota || isEndedByJanitor(object)
}

func (f flat) add(path string, value any) {
	switch typed := value.(type) {
	case map[string]any:
		for key, inner := range typed {
			f.add(path+"."+key, inner)
		}
		if len(typed) > 0 {
			return
		}
	case []any:
		for index, item := range typed {
			f.add(fmt.Sprintf("%s[%d]", path, index), item)
		}
		if len(typed) > 0 {
			return
		}
	}
	encoded, _ := json.Marshal(value) // it came from JSON
	f[path] = string(encoded)
}

func alwaysGiven(string) bool { return true }

// givenIn tells whether the object before, which may be nil, or a manifest has an address or a port.
func givenIn(before *unstructured.Unstructured, r revision) func(value string) bool {
	sources := seq.Map(r.all(), func(d document) *unstructured.Unstructured { return d.object })
	if before != nil {
		sources = append(sources, before)
	}
	given := map[string]bool{}
	for _, source := range sources {
		for path, value := range flatten(source, alwaysGiven) {
			if allocated.MatchString(path) {
				given[value] = true
			}
		}
	}
	return func(value string) bool { return given[value] }
}

// difference is one field with its two values.
type difference struct{ path, left, right string }

// differingFields lists a field manager that only one side has once, and not again for each of its fields.
func differingFields(left, right flat) (found []difference) {
	paths := seq.Set(slices.Concat(slices.Collect(maps.Keys(left)), slices.Collect(maps.Keys(right))))
	for _, path := range paths {
		writer, _, isOwnedField := strings.Cut(path, "] ")
		if isOwnedField && left[writer+"]"] != right[writer+"]"] {
			continue
		}
		if left[path] != right[path] {
			found = append(found, difference{path, cmp.Or(left[path], "absent"), cmp.Or(right[path], "absent")})
		}
	}
	return found
}

// changesBetween lists what has happened to an object in one cluster.
func changesBetween(before, after *unstructured.Unstructured) (changes []string) {
	if before.GetUID() != after.GetUID() {
		changes = append(changes, "it is created again")
	}
	for _, each := range differingFields(flatten(before, alwaysGiven), flatten(after, alwaysGiven)) {
		changes = append(changes, fmt.Sprintf("%s from %s to %s", each.path, each.left, each.right))
	}
	return changes
}
