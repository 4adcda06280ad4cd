package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

const (
	// maxObjects is ten times the size at which speed and memory are measured.
	maxObjects = 100_000
	// maxAliasGrowth is for all the files of a run together, and for each render of a chart.
	maxAliasGrowth = 64 << 20
	// maxRendered bounds a chart's output, and what its templates generate along the way.
	maxRendered = yamledit.MaxFileSize
	// maxInclusions is how often a kustomization may read one file. Overlays that each include the next twice double
	// the count at each level.
	maxInclusions = 500
	// maxRenderMemory is what one render may take, on top of memoryPerByte for each byte of its files.
	maxRenderMemory = 320 << 20
	memoryPerByte   = 40
)

var (
	errTooManyObjects = fmt.Errorf("the paths hold more than the limit of %d objects; "+
		"check them as several targets", maxObjects)
	errTooManyAliases = fmt.Errorf("with this file, YAML aliases add more than the limit of %d MB in all; "+
		"write the values out", maxAliasGrowth>>20)
	errTooMuchOutput = fmt.Errorf("it generates more than the limit of %d MB, a million numbers or random characters, "+
		"%d lines and commas, or %d objects; look for a loop or a count that is too large",
		maxRendered>>20, yamledit.MaxEntries, maxObjects)
)

// estimateObjects counts objects without parsing, so it works for any layout. It takes the rarest of three words,
// because some kinds also use each word inside an object, but rarely all three.
func estimateObjects(text string) int {
	return min(strings.Count(text, "apiVersion"), strings.Count(text, "kind"), strings.Count(text, "metadata"))
}

// checkOutput refuses what a chart has rendered, before it is decoded.
func checkOutput(files map[string]string) error {
	var size, entries, objects int
	for _, text := range files {
		size += len(text)
		entries += yamledit.Entries(text)
		objects += max(strings.Count(text, "\n---"), estimateObjects(text))
	}
	if size > maxRendered || entries > yamledit.MaxEntries || objects > maxObjects {
		return errTooMuchOutput
	}
	return nil
}

var randomFunctions = []string{"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes"}

// generators replaces the template functions that turn a small number into much data.
// passed reports whether they have together passed maxRendered.
func generators() (functions template.FuncMap, passed func() bool) {
	const bytesPerNumber = 64 // each is a round of a loop
	made := 0.0
	passed = func() bool { return made > maxRendered }
	allow := func(count, size float64) bool {
		made += math.Abs(count) * size
		return !passed()
	}
	original := sprig.TxtFuncMap()
	untilStep := original["untilStep"].(func(start, stop, step int) []int)
	sequence := original["seq"].(func(bounds ...int) string)
	indenting := func(name string) func(int, string) (string, error) {
		indent := original[name].(func(spaces int, text string) string)
		return func(spaces int, text string) (string, error) {
			const ordinary = 100 // real charts indent the same text many times over, which must not add up
			if spaces > ordinary && !allow(float64(spaces), float64(1+strings.Count(text, "\n"))) {
				return "", errTooMuchOutput
			}
			return indent(spaces, text), nil
		}
	}
	numbers := func(start, stop, step int) ([]int, error) {
		if step != 0 && !allow(max((float64(stop)-float64(start))/float64(step), 0), bytesPerNumber) {
			return nil, errTooMuchOutput
		}
		return untilStep(start, stop, step), nil
	}
	random := func(name string) func(int) (string, error) {
		return func(count int) (string, error) {
			if !allow(float64(count), bytesPerNumber) {
				return "", errTooMuchOutput
			} else if mayFail, is := original[name].(func(count int) (string, error)); is {
				return mayFail(count)
			}
			return original[name].(func(count int) string)(count), nil
		}
	}
	functions = template.FuncMap{
		"untilStep": numbers, "indent": indenting("indent"), "nindent": indenting("nindent"),
		"seq": func(bounds ...int) (string, error) {
			first, step, last := 1.0, 1.0, 0.0
			// As in the shell's seq, the bounds are "last", "first last" or "first step last".
			for index, bound := range bounds {
				switch {
				case index == len(bounds)-1:
					last = float64(bound)
				case index == 0:
					first = float64(bound)
				default:
					step = float64(cmp.Or(bound, 1))
				}
			}
			if !allow((last-first)/step, bytesPerNumber) {
				return "", errTooMuchOutput
			}
			return sequence(bounds...), nil
		},
		"until": func(count int) ([]int, error) { return numbers(0, count, cmp.Compare(count, 0)) },
		"repeat": func(count int, text string) (string, error) {
			if !allow(float64(count), float64(len(text))) {
				return "", errTooMuchOutput
			}
			return strings.Repeat(text, count), nil
		},
	}
	for _, name := range randomFunctions {
		functions[name] = random(name)
	}
	return functions, passed
}

// Limited gives Sprig's functions for another tool's templates, held to a chart's limits until done is called.
func (o Options) Limited(what string) (functions template.FuncMap, done func()) {
	functions = sprig.TxtFuncMap()
	bounded, _ := generators()
	maps.Copy(functions, bounded)
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	return functions, o.watchMemory(what).stop
}

// memoryWatch is the last bound on a renderer. A render cannot be interrupted, so past the limit the whole run aborts.
type memoryWatch struct {
	limit atomic.Int64
	stop  context.CancelFunc
}

// readMemory gives the garbage collector's goal, and the memory in use. Both leave out the garbage that is allowed
// beyond the default doubling of the heap, so that a high GOGC does not count against a render.
func readMemory() (goal, inUse int64) {
	read := func(name string) int64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(min(sample[0].Value.Uint64(), math.MaxInt64/2))
	}
	goal = read("/gc/heap/goal:bytes")
	allowed := max(goal-2*read("/gc/heap/live:bytes"), 0)
	heap := max(read("/memory/classes/heap/objects:bytes")-allowed, 0)
	return goal - allowed, heap + read("/memory/classes/heap/stacks:bytes")
}

func (o Options) watchMemory(what string) *memoryWatch {
	goal, _ := readMemory()
	ctx, stop := context.WithCancel(context.Background())
	watch := &memoryWatch{stop: stop}
	// Up to the collector's goal, the heap may be garbage from before. With the collector off, it says nothing.
	watch.limit.Store(goal + maxRenderMemory)
	if o.Abort == nil {
		return watch
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		if _, inUse := readMemory(); inUse > watch.limit.Load() {
			stop()
			o.Abort(fmt.Errorf("%s needs more than the limit of %d MB to render; "+
				"look for a loop, a template that calls itself, or YAML aliases", what, maxRenderMemory>>20))
		}
	}, 5*time.Millisecond)
	return watch
}

// allowFor raises the limit for a file that the renderer has read.
func (w *memoryWatch) allowFor(size int) { w.limit.Add(int64(size) * memoryPerByte) }
