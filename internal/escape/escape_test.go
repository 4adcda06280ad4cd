package escape

import (
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

var awkward = []string{
	"plain", "", "yes", "1.0", "a b", "it's", `$(x) "q" \`, "*", "a: b #c", "line\nbreak", "é",
	"ends\n\n", "\n", "-x\r%s \\n '$(y)' é\n1",
}

func TestQuotedTextSurvivesItsReader(t *testing.T) {
	for _, text := range awkward {
		if echoed, err := exec.Command("sh", "-c", "printf %s "+Shell(text)).Output(); err != nil || string(echoed) != text {
			t.Errorf("a shell reads %s as %q", Shell(text), echoed)
		}
		if word := Shell(text); Line(word) != word {
			t.Errorf("%q is not one line", word)
		}
		var decoded map[string]any
		if err := yaml.Unmarshal([]byte("key: "+YAML(text)), &decoded); err != nil || decoded["key"] != text {
			t.Errorf("YAML reads %s as %#v", YAML(text), decoded["key"])
		}
	}
}

func FuzzLogHoldsNoCommand(f *testing.F) {
	for _, seed := range []string{"::error::x", "a\n \t::stop-commands::x", "a\r::b", "x ###[[error]", "\u00a0::x", "\v:::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for line := range strings.Lines(Log(text)) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.Contains(line, "\r") {
				t.Errorf("%q gives the line %q", text, line)
			}
		}
	})
}
