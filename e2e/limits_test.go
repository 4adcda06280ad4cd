package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestRendererThatRunsAwayIsStopped(t *testing.T) {
	t.Parallel()
	for name, template := range map[string]string{
		"a text that doubles":        `{{ $s := "x" }}{{ range until 60 }}{{ $s = print $s $s }}{{ end }}`,
		"a template that never ends": `{{ tpl .Values.self . }}`,
	} {
		t.Run(name, func(t *testing.T) { // in turn, since each takes its fill of memory
			w := worldOn(t, live)
			w.writeChart(map[string]string{"templates/a.yaml": template, "values.yaml": `self: "{{ tpl .Values.self . }}"`})
			ran := w.action(w.newHub(), "push", "paths=chart")
			ran.exits(2).says("the chart chart needs more than the limit of 320 MB to render")
			equal(t, "the verdict", ran.outputs["verdict"], "incomplete")
		})
	}
}

func TestSandboxOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	var large []string
	for index := range 30 {
		large = append(large, configMap(fmt.Sprint("large-", index), "a: "+strings.Repeat("x", 500_000)))
	}
	w.write("large.yaml", large...)
	// The limits on a file's size are in blocks of 512 bytes. They hit before the start, during it, and while the seed is loaded.
	for _, blocks := range []string{"8", "200", "20000"} {
		ended := w.exec("", "sh", "-c", `trap '' XFSZ; ulimit -f `+blocks+`; exec "$0" check large.yaml --seed a=large.yaml`, binary)
		lacks(t, ended.exits(2).says("TMPDIR", "file too large").stderr, "goroutine")
		w.wantNoLeftovers()
	}
}
