package markdown

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	htmlrenderer "github.com/yuin/goldmark/renderer/html"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
)

var (
	gfm      = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(htmlrenderer.WithUnsafe()))
	tag      = regexp.MustCompile(`</?\w+`)
	codeSpan = regexp.MustCompile(`(?s)<code[^>]*>(.*?)</code>`)
	mention  = regexp.MustCompile(`@\w|#\d`)
)

func render(t *testing.T, text string) string {
	t.Helper()
	var page strings.Builder
	if err := gfm.Convert([]byte(text), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func tags(page string) string {
	return strings.Join(tag.FindAllString(codeSpan.ReplaceAllString(page, ""), -1), "")
}

// However it is carried, text adds no element to the page and mentions nobody.
func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"plain", "`a` and `b`", "a`b", "`@octocat", "``", "a|b\\|c\\", "<script>@octocat #1</script>", "https://example.com www.example.com a@example.com",
		"[a](b) ![a](b) *a* _b_ ~~c~~ $d$ :tada:", "1. item", "- item", "---", "> quote", "\n\n# title\r```", strings.Repeat("`", 300), " ", "", "&#64;octocat", "\u202e",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // results hold only what a JSON or YAML parser has passed
		}
		for wrapped, want := range map[string]string{
			Prose(text+" x") + "\n\nafter": "<p</p<p</p",
			"<details><summary>" + HTML("New: "+escape.Code(text)) + "</summary></details>\n\nafter": "<details<summary</summary</details<p</p",
			Fence("yaml", text) + "\n\nafter":                                      "<pre</pre<p</p",
			Row("a", "b", "c") + "|-|-|-|\n" + Row(Code(text), Prose(text), "end"): "<table<thead<tr<th</th<th</th<th</th</tr</thead<tbody<tr<td</td<td</td<td</td</tr</tbody</table",
		} {
			page := render(t, wrapped)
			if tags(page) != want || mention.MatchString(html.UnescapeString(codeSpan.ReplaceAllString(page, " "))) || !strings.Contains(page, "after") && !strings.Contains(page, "<td>end</td>") {
				t.Errorf("%q renders as %s", wrapped, page)
			}
		}
		if shown := codeSpan.FindStringSubmatch(render(t, "x "+Code(text))); strings.TrimSpace(text) != "" && !strings.Contains(text, strings.Repeat("`", longestRun)) &&
			(shown == nil || html.UnescapeString(shown[1]) != escape.Line(text)) {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}

func TestProseMarksCode(t *testing.T) {
	if got := render(t, Prose("Set `a_b` in *x*.")); got != "<p>Set <code>a_b</code> in *x*.</p>\n" {
		t.Error(got)
	}
}
