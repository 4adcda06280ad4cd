package render

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-jsonnet"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// JsonnetVariable is text, or with Code an expression.
type JsonnetVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code,omitempty"`
}

// JsonnetSettings are the external variables, the top-level arguments, and the folders to import from.
// The last folder is searched first.
type JsonnetSettings struct {
	ExtVars []JsonnetVariable `json:"extVars,omitempty"`
	TLAs    []JsonnetVariable `json:"tlas,omitempty"`
	Libs    []string          `json:"libs,omitempty"`
}

// fieldName matches the words of a program that an error may keep: a field that it reads, a variable or a file.
var fieldName = regexp.MustCompile(`\.[A-Za-z_]\w*|(extVar\(|import\w* +)["'][^"'\n]*|(local|function\() *\w+`)

// importer reads from a tree, and from nowhere else.
type importer struct {
	tree *Tree
	libs []string
	read map[string]jsonnet.Contents
}

func (i *importer) Import(from, wanted string) (jsonnet.Contents, string, error) {
	folders := append(slices.Clone(i.libs), path.Dir(from))
	for _, folder := range slices.Backward(folders) {
		name := path.Join(folder, wanted)
		if _, exists := i.tree.File(name); !exists || path.IsAbs(wanted) {
			continue
		} else if _, known := i.read[name]; !known {
			text, err := i.tree.Bytes(name)
			if err != nil {
				return jsonnet.Contents{}, "", err
			}
			i.read[name] = jsonnet.MakeContents(strings.TrimPrefix(text, "\ufeff"))
		}
		return i.read[name], name, nil
	}
	return jsonnet.Contents{}, "", fmt.Errorf("couldn't open import %q", wanted)
}

func bind(variables []JsonnetVariable, asText, asCode func(name, value string)) {
	for _, each := range variables {
		if each.Code {
			asCode(each.Name, each.Value)
		} else {
			asText(each.Name, each.Value)
		}
	}
}

// Jsonnet evaluates a file of a tree to an object, or an array of them. It also gives the files that it read.
func (o Options) Jsonnet(
	tree *Tree, name string, settings JsonnetSettings,
) (objects []model.Object, read []model.File) {
	file, _ := tree.File(name)
	source := api.Source{File: file.Shown, Renderer: api.RendererJsonnet}
	machine, imports := jsonnet.MakeVM(), &importer{tree, settings.Libs, map[string]jsonnet.Contents{}}
	machine.Importer(imports)
	machine.SetTraceOut(io.Discard)
	bind(settings.ExtVars, machine.ExtVar, machine.ExtCode)
	bind(settings.TLAs, machine.TLAVar, machine.TLACode)
	memory := o.watchMemory("the Jsonnet file " + name)
	text, err := machine.EvaluateFile(name)
	memory.stop()
	names := slices.Sorted(maps.Keys(imports.read))
	read = seq.Pick(names, tree.File)
	var value any
	if err == nil && yamledit.Entries(text) > yamledit.MaxEntries {
		problem := message.JsonnetFails.With(message.Evidence{File: name, Detail: yamledit.ErrTooManyEntries.Error()})
		return []model.Object{{Source: source, Problem: problem}}, read
	} else if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	if err != nil {
		reason, place, _ := strings.Cut(err.Error(), "\n")
		place, _, _ = strings.Cut(strings.TrimSpace(place), "\t")
		known := redact.Words{}.Add(names...).Add("RUNTIME ERROR")
		for _, name := range names {
			known.Add(fieldName.FindAllString(imports.read[name].String(), -1)...)
		}
		// A syntax error starts with its place, and goes on to quote the line.
		if !strings.HasPrefix(reason, "RUNTIME") {
			place = ""
		}
		failure := redact.RenderError(errors.New(reason+" "+place), known, o.Guard)
		problem := message.JsonnetFails.With(message.Evidence{File: name, Value: failure})
		return []model.Object{{Source: source, Problem: problem}}, read
	}
	items, isArray := value.([]any)
	if !isArray {
		items = []any{value}
	}
	items = seq.Where(items, func(item any) bool { return item != nil })
	return seq.Flat(items, func(item any) []model.Object { return ObjectsIn(item, source) }), read
}
