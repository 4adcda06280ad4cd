package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

// A text is written piece by piece, since a child's peak memory starts at its parent's.
type text struct {
	head, repeated string
	times          int
}

func (t text) write(path string) {
	must(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	must(err)
	out := bufio.NewWriter(file) // which keeps an error for Flush
	_, _ = out.WriteString(t.head)
	for range t.times {
		_, _ = out.WriteString(t.repeated)
	}
	must(errors.Join(out.Flush(), file.Close()))
}

type excess struct {
	name  string
	files map[string]text
}

func chart(name, template, values string) excess {
	return excess{"a chart: " + name, map[string]text{
		"Chart.yaml":       {head: "apiVersion: v2\nname: app\nversion: 1.0.0\n"},
		"templates/a.yaml": {head: template},
		"values.yaml":      {head: values},
	}}
}

func excesses() []excess {
	const listItem = "- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n"
	wide := configMap +
		"s: &s " + strings.Repeat("x", 16_000) + "\n" +
		"a: &a [" + strings.Repeat("*s,", 31) + "]\n" +
		"b: [" + strings.Repeat("*a,", 30) + "]\n---\n"
	deep := "a0: &a0 [x, x]\n" + numbered(11, "", func(level int) string {
		return fmt.Sprintf("a%d: &a%[1]d [%s]\n", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 9))
	})
	var inputs []excess
	for _, file := range []struct {
		name string
		text
	}{
		{"a file of 100 MB", text{configMap + "# ", "x", 100 << 20}},
		{"ten million values", text{configMap + "a: [", "1,", 10_000_000}},
		{"ten million lines", text{configMap + "a:\n", "- 1\n", 10_000_000}},
		{"ten million brackets", text{configMap + "a: ", "[", 10_000_000}},
		{"nested aliases", text{configMap, deep, 1}},
		{"aliases in 300 documents", text{"", wide, 300}},
		{"200,000 objects", text{"", configMap + "---\n", 200_000}},
		{"a List of 200,000 items", text{"apiVersion: v1\nkind: List\nitems:\n", listItem, 200_000}},
	} {
		plain := map[string]text{"a.yaml": file.text}
		kustomized := map[string]text{"a.yaml": file.text, "kustomization.yaml": {head: "resources: [a.yaml]"}}
		inputs = append(inputs, excess{file.name, plain}, excess{file.name + ", under Kustomize", kustomized})
	}
	spread := map[string]text{}
	overlays := map[string]text{
		"kustomization.yaml":    {head: "resources: [./0]"},
		"30/kustomization.yaml": {head: "resources: [a.yaml]"},
		"30/a.yaml":             {head: "# empty"},
	}
	for index := range 30 {
		spread[fmt.Sprint(index, ".yaml")] = text{fmt.Sprintln("#", index), configMap + "---\n", 50_000}
		nextTwice := fmt.Sprintf("resources: [../%d, ../%[1]d/]", index+1)
		overlays[fmt.Sprint(index, "/kustomization.yaml")] = text{head: nextTwice}
	}
	aliased := "s: &s " + strings.Repeat("x", 1_000_000) + "\na: [" + strings.Repeat("*s,", 5_000) + "]"
	loop := `{{ range 9000000000 }}` + strings.Repeat("x", 40) + `{{ end }}`
	const doubles = `{{ with . }}{{ include "t" (slice . 1) }}{{ include "t" (slice . 1) }}{{ end }}`
	return append(inputs,
		excess{"1,500,000 objects in 30 files", spread},
		excess{"overlays that double", overlays},
		chart("aliases in its values", configMap, deep),
		chart("aliases in its output", strings.Repeat(wide, 300), ""),
		chart("aliases for fromYaml", `{{ .Values.text | fromYaml | toYaml }}`, fmt.Sprintf("text: %q", aliased)),
		chart("a repeated text", `{{ repeat 4000000000 "x" }}`, ""),
		chart("a long random text", `{{ randAlphaNum 4000000000 }}`, ""),
		chart("a wide format", `{{ range until 9000 }}{{ printf "%999999d" 1 }}{{ end }}`, ""),
		chart("a text that doubles", `{{ $s := "x" }}{{ range until 60 }}{{ $s = print $s $s }}{{ end }}`, ""),
		chart("nested loops", `{{ range until 100000 }}{{ range until 100000 }}x{{ end }}{{ end }}`, ""),
		chart("a loop that writes a byte", `{{ range 9000000000 }}x{{ end }}`, ""),
		chart("a loop that writes an object", "{{ range 9000000000 }}"+configMap+"---\n{{ end }}", ""),
		chart("an empty loop", `{{ range 9000000000 }}{{ end }}`, ""),
		chart("templates that double", `{{ define "t" }}`+doubles+`{{ end }}{{ include "t" (until 60) }}`, ""),
		chart("a tpl that calls itself", `{{ tpl .Values.text . }}`, `text: "{{ tpl .Values.text . }}"`),
		chart("a loop inside a tpl", `{{ tpl .Values.text . }}`, `text: "`+loop+`"`),
	)
}

// limits shows what it costs to refuse input that is past a limit.
func (b *bench) limits() {
	const maxSeconds, maxMegabytes = 5, 1000
	fmt.Print("\n| Input past a limit | Refused in | Within 5 s and 1 GB |\n|---|---|---|\n")
	for index, input := range excesses() {
		dir := filepath.Join(b.dir, "limits", fmt.Sprint(index))
		for name, text := range input.files {
			text.write(filepath.Join(dir, name))
		}
		const script = `exec "$0" check . --kubeconfig "$1" --timeout 60s 2>&1`
		cost := measure(dir, expectRefusal, "sh", "-c", script, *binary, b.near)
		met := cost.seconds <= maxSeconds && cost.megabytes <= maxMegabytes
		fmt.Printf("| %s | %.2f s, %d MB | %s |\n", input.name, cost.seconds, cost.megabytes, yesOrNo(met))
		must(os.RemoveAll(dir))
	}
}

func expectRefusal(output []byte) error {
	if !bytes.Contains(output, []byte("the limit of")) {
		return fmt.Errorf("it names no limit: %.500s", output)
	}
	return nil
}
