package main

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestWordsOfAModule(t *testing.T) {
	t.Chdir(t.TempDir())
	sources := fstest.MapFS{
		"go.mod": {Data: []byte("module example.com/library\n")},
		"messages/a.go": {Data: []byte(`package messages
// A comment is never printed.
var texts = []string{"cannot parse %q near%5dline", "lonely", "base64 x1234 9lives ` + strings.Repeat("z", 25) + `"}`)},
		"messages/a_test.go":       {Data: []byte(`package messages; var _ = "only tested"`)},
		"messages/zz_generated.go": {Data: []byte(`package messages; var _ = "by machine"`)},
		"names/a.go":               {Data: []byte("package names; var _, _ = \"toYaml\", `protobuf:\"bytes,1,opt\" cannot`")},
	}
	if err := os.CopyFS(".", sources); err != nil {
		t.Fatal(err)
	}
	output, err := os.Create("output")
	if err != nil {
		t.Fatal(err)
	}
	messages, names, further, stdout := sayMessages, sayNames, others, os.Stdout
	sayMessages, sayNames, others, os.Stdout = []string{"./messages"}, []string{"./names"}, "denied", output
	main()
	sayMessages, sayNames, others, os.Stdout = messages, names, further, stdout

	got, err := os.ReadFile("output")
	if err := errors.Join(err, output.Close()); err != nil {
		t.Fatal(err)
	}
	if want := "base64 cannot denied line near parse toYaml\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
