package render

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// aliased is a document whose aliases add about 15 MB, just within one document's limit.
var aliased = configMap("a") + "s: &s " + strings.Repeat("x", 16_000) + "\na: &a [" + strings.Repeat("*s,", 31) + "]\nb: [" + strings.Repeat("*a,", 30) + "]\n"

// longList ends in a syntax error, which is never reached if its items are counted first.
var longList = "apiVersion: v1\nkind: List\nitems:\n" + strings.Repeat("- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n", maxObjects+1) + "]"

func laughs() string {
	text := "a0: &a0 [x, x]\n"
	for level := 1; level < 12; level++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*a%d,", level-1), 9))
	}
	return text
}

func TestLimits(t *testing.T) {
	kustomized := func(text string) map[string]string {
		return map[string]string{"kustomization.yaml": "resources: [k.yaml]", "k.yaml": text}
	}
	template := func(text string) map[string]string {
		return map[string]string{"Chart.yaml": application, "templates/a.yaml": text}
	}
	manyFiles, doubling := map[string]string{}, map[string]string{"kustomization.yaml": "resources: [./0]", "20/kustomization.yaml": "resources: [k.yaml]", "20/k.yaml": "# empty"}
	for index := range 20 {
		manyFiles[fmt.Sprint(index%6, ".yaml")] = fmt.Sprintln("#", index) + aliased
		doubling[fmt.Sprint(index, "/kustomization.yaml")] = fmt.Sprintf("resources: [../%d, ../%[1]d/]", index+1)
	}
	for name, each := range map[string]struct {
		files map[string]string
		want  string
	}{
		"commas":                         {map[string]string{"k.yaml": configMap("a") + "data: [" + strings.Repeat("1,", yamledit.MaxEntries) + "]"}, "k.yaml: it has more than the limit of 2000000"},
		"brackets":                       {map[string]string{"k.yaml": configMap("a") + strings.Repeat("a: "+strings.Repeat("[", 9000)+"\n", 300)}, "brackets and dashes"},
		"objects":                        {map[string]string{"k.yaml": strings.Repeat(configMap("a")+"---\n", maxObjects+1)}, "limit of 100000 objects"},
		"items in a List":                {map[string]string{"k.yaml": longList}, "limit of 100000 objects"},
		"items under Kustomize":          {kustomized(longList), "limit of 100000 objects"},
		"items from a chart":             {template(longList), "100000 objects"},
		"aliases in many documents":      {map[string]string{"k.yaml": strings.Repeat(aliased+"---\n", 300)}, "k.yaml: with this file, YAML aliases add more than the limit of 64 MB"},
		"aliases in many files":          {manyFiles, "YAML aliases add more than the limit of 64 MB"},
		"aliases under Kustomize":        {kustomized(configMap("a") + laughs()), "k.yaml:1: its aliases expand past the limit of 16 MB"},
		"documents under Kustomize":      {kustomized(strings.Repeat(aliased+"---\n", 300)), "YAML aliases add more than the limit"},
		"overlays that double":           {doubling, "included more than the limit of 500 times"},
		"aliases in a chart's values":    {map[string]string{"Chart.yaml": application, "values.yaml": laughs()}, "values.yaml:1: its aliases expand past the limit"},
		"aliases in a chart's output":    {template(strings.Repeat(aliased+"---\n", 300)), "YAML aliases add more than the limit"},
		"a repeated text":                {template(`{{ repeat 4000000000 "x" }}`), "generates more than the limit of 64 MB"},
		"a long sequence":                {template(`{{ seq 5 2 4000000000 }}`), "generates more than the limit"},
		"a long random text":             {template(`{{ randAlphaNum 400000000000 }}`), "generates more than the limit"},
		"two million random characters":  {template(`{{ randAlpha 2000000 }}`), "a million numbers or random characters"},
		"many random bytes":              {template(`{{ randBytes 400000000000 }}`), "generates more than the limit"},
		"random texts within the limits": {template(configMap(`a{{ len (print (randAlpha 2) (randNumeric 3) (randAscii 4) (randAlphaNum 5) (randBytes 3)) }}`)), "ConfigMap a18"},
		"a wide indent":                  {template(`{{ nindent 4000000000 "x" }}`), "generates more than the limit"},
		"nested loops":                   {template(`{{ range until 100000 }}{{ range until 100000 }}x{{ end }}{{ end }}`), "generates more than the limit"},
		"a long loop":                    {template(`{{ range untilStep 0 -9000000000 -1 }}{{ end }}`), "generates more than the limit"},
		"a loop over a number":           {template(`{{ range 9000000000 }}{{ end }}`), "run more than the limit of 1000000 times"},
		"many objects from a chart":      {template("{{ range until 100001 }}\n---{{ end }}"), "100000 objects"},
		"a loop within the limits":       {template(`{{ range $n := until 3 }}{{ range untilStep 0 $n 0 }}never{{ end }}{{ end }}{{ range until -1 }}` + configMap(`{{ repeat 2 "a" }}`) + "{{ end }}"), "ConfigMap aa"},
	} {
		t.Run(name, func(t *testing.T) {
			got := outcomeOf(t, each.files)
			if !strings.Contains(got, each.want) {
				t.Errorf("got %.300s, want %s", got, each.want)
			}
		})
	}
}

func TestGarbageIsNotHeldAgainstARender(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	runtime.KeepAlive(make([]byte, maxRenderMemory))
	if _, inUse := readMemory(); inUse >= maxRenderMemory {
		t.Errorf("with only garbage, %d bytes are in use", inUse)
	}
	held := make([]byte, 2*maxRenderMemory)
	debug.SetGCPercent(100)
	runtime.GC()
	if _, inUse := readMemory(); inUse < maxRenderMemory {
		t.Errorf("with %d bytes held, %d are in use", len(held), inUse)
	}
	runtime.KeepAlive(held)
}
