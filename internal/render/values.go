package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Assignments are Helm's --set-json, --set, --set-string, --set-file and --set-literal, which it applies in this order.
type Assignments struct{ JSON, Set, String, File, Literal []string }

// Count is the number of assignment flags.
func (a Assignments) Count() int {
	return len(a.JSON) + len(a.Set) + len(a.String) + len(a.File) + len(a.Literal)
}

// Over makes the assignments in the values, which it may modify. Its errors quote no value.
func (a Assignments) Over(values map[string]any, read func(file string) (string, error)) (map[string]any, error) {
	var unread error
	const form = "key=value, and a comma in a value as \\,"
	for _, flag := range []struct {
		name, form string
		all        []string
		assign     func(assignment string, into map[string]any) error
	}{
		{"set-json", "key=JSON, or a JSON object", a.JSON, func(assignment string, into map[string]any) (err error) {
			if !strings.HasPrefix(strings.TrimSpace(assignment), "{") {
				return strvals.ParseJSON(assignment, into)
			}
			var more map[string]any
			err = json.Unmarshal([]byte(assignment), &more)
			values = loader.MergeMaps(into, more)
			return err
		}},
		{"set", form, a.Set, strvals.ParseInto},
		{"set-string", form, a.String, strvals.ParseIntoString},
		{"set-file", "key=FILE", a.File, func(assignment string, into map[string]any) error {
			return strvals.ParseIntoFile(assignment, into, func(file []rune) (any, error) {
				text, err := read(string(file))
				unread = errors.Join(unread, err)
				return text, err
			})
		}},
		{"set-literal", "key=value", a.Literal, strvals.ParseLiteralInto},
	} {
		for index, assignment := range flag.all {
			if err := flag.assign(assignment, values); unread != nil {
				return nil, fmt.Errorf("--%s number %d: %w", flag.name, index+1, unread)
			} else if err != nil {
				return nil, fmt.Errorf("--%s number %d cannot be parsed; write %s", flag.name, index+1, flag.form)
			}
		}
	}
	return values, nil
}

// readBytes gives a file as it is, since a chart may encode it or take its checksum.
func readBytes(location string) (string, error) {
	file, err := os.Open(location)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, yamledit.MaxFileSize+1))
	if len(content) > yamledit.MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MB", location, yamledit.MaxFileSize>>20)
	}
	return string(content), err
}

func (o Options) mergeValues() (map[string]any, error) {
	values := map[string]any{}
	for _, file := range o.Values {
		if strings.Contains(file, "://") || file == model.Stdin {
			return nil, errors.New("values are read only from files; " +
				"save those from an address or a pipe in an earlier step")
		} else if err := o.Confine(o.Resolve(file)); err != nil {
			return nil, err
		}
		text, err := readBytes(o.Resolve(file))
		if os.IsNotExist(err) && o.MayBeEmpty {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot read the values: %w", err)
		}
		more, err := ReadValues(file, text)
		if err != nil {
			return nil, err
		}
		values = loader.MergeMaps(values, more)
	}
	return o.Assignments.Over(values, func(file string) (string, error) {
		if err := o.Confine(o.Resolve(file)); err != nil {
			return "", err
		}
		text, err := readBytes(o.Resolve(file))
		if os.IsNotExist(err) && o.MayBeEmpty {
			return "", nil
		}
		return text, err
	})
}

// valuesOutside are the values that the repository does not have: those of the flags, and of files outside its top.
func (o Options) valuesOutside(top string) (map[string]any, error) {
	isOutside := func(file string) bool { return Within(top, Canonical(o.Resolve(file))) == "" }
	isFlag := func(assignment string) bool { return slices.Contains(o.FlagAssignments, assignment) }
	given := o.Assignments
	o.Values = seq.Where(o.Values, isOutside)
	o.Assignments = Assignments{
		JSON: seq.Where(given.JSON, isFlag), Set: seq.Where(given.Set, isFlag),
		String: seq.Where(given.String, isFlag), Literal: seq.Where(given.Literal, isFlag),
	}
	for _, assignment := range seq.Flat(given.File, func(list string) []string { return strings.Split(list, ",") }) {
		if _, file, isWhole := strings.Cut(assignment, "="); isWhole && isOutside(file) {
			o.Assignments.File = append(o.Assignments.File, assignment)
		}
	}
	return o.mergeValues()
}

// MergeValues lays values files over each other, as Helm does.
func MergeValues(files []Written) (map[string]any, error) { return mergeFiles(files, ReadValues) }

// MergeFirstValues lays values files over each other, as Flux does.
func MergeFirstValues(files []Written) (map[string]any, error) {
	return mergeFiles(files, ReadFirstValues)
}

func mergeFiles(files []Written, read func(file, text string) (map[string]any, error)) (map[string]any, error) {
	merged := map[string]any{}
	for _, file := range files {
		values, err := read(file.Title(), file.Text)
		if err != nil {
			return nil, err
		}
		merged = loader.MergeMaps(merged, values)
	}
	return merged, nil
}

// ReadValues decodes a values file as Helm does. Give it the bytes as they are saved, since Helm splits them into
// lines before it looks at their encoding. Its error quotes no value.
func ReadValues(file, text string) (map[string]any, error) {
	if _, fault := checkValues(file, text); fault != nil {
		return nil, fault
	}
	values, err := loader.LoadValues(strings.NewReader(text))
	if err != nil && yamledit.IsUTF16(text) {
		return nil, fmt.Errorf("%s is saved as UTF-16, which Helm 4 cannot read; save it as UTF-8", file)
	} else if err != nil {
		return nil, notAMap(file)
	}
	return values, nil
}

// ReadFirstValues decodes values as Flux does: in any encoding, and only their first document.
// https://github.com/fluxcd/source-controller/blob/v1.9.1/internal/helm/chart/builder_local.go
func ReadFirstValues(file, text string) (map[string]any, error) {
	if _, fault := checkValues(file, text); fault != nil {
		return nil, fault
	}
	values, err := common.ReadValues([]byte(text))
	if err != nil {
		return nil, notAMap(file)
	}
	return values, nil
}

func notAMap(file string) error {
	return fmt.Errorf("%s is not a map of values; start it with a key", file)
}

// ValuesFile reads a file that a deployer hands to Helm as it is. One in UTF-16 keeps its bytes, for ReadValues.
func (t *Tree) ValuesFile(name string) (Written, *message.Problem) {
	file, problem := t.Read("values file", name)
	if saved, err := t.Bytes(name); err == nil && yamledit.IsUTF16(saved) {
		file.Text = saved
	}
	return file, problem
}

// RefusalOfValues is for values that a tool has read itself, and whose file it will hand to Helm as it is.
// It gives Helm's error if they are those of a file in UTF-16.
func (r *Repository) RefusalOfValues(values any) error {
	r.utf16.Do(func() {
		r.utf16.names = seq.Where(r.Under("."), func(name string) bool {
			if extension := path.Ext(name); extension != ".yaml" && extension != ".yml" {
				return false
			}
			saved, _ := r.Bytes(name) // one that cannot be read is nobody's values
			return yamledit.IsUTF16(saved)
		})
	})
	for _, name := range r.utf16.names {
		saved, _ := r.Bytes(name)
		if read, _ := ReadFirstValues(name, saved); len(read) > 0 && fields.JSON(read) == fields.JSON(values) {
			_, err := ReadValues(name, saved)
			return err
		}
	}
	return nil
}

// checkValues finds the first fault of a values file in any encoding, in words that quote no value.
func checkValues(file, text string) (pastLimit bool, fault error) {
	text = yamledit.AsUTF8(text)
	if yamledit.Entries(text) > yamledit.MaxEntries {
		return true, fmt.Errorf("%s: %w", file, yamledit.ErrTooManyEntries)
	}
	documents, err := decodeAll(text, true, &atomic.Int64{})
	if err != nil {
		return true, fmt.Errorf("%s: %w", file, err)
	}
	for _, each := range documents {
		if each.err != nil {
			return each.pastLimit, fmt.Errorf("%s:%d: %s", file, each.err.Line, each.err.Message)
		}
	}
	return false, nil
}
