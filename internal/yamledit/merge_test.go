package yamledit

import "testing"

func TestMerge(t *testing.T) {
	const flag, item = "spec:\n  values:\n    scale: true", "spec:\n  rules:\n    - a: b"
	for name, each := range map[string]struct{ text, snippet, want string }{
		"a new key":                 {"spec:\n    x: 1 # keep\n\n# end\nz: 2\n", flag, "spec:\n    x: 1 # keep\n    values:\n      scale: true\n\n# end\nz: 2\n"},
		"another value":             {"spec:\n  values:\n    scale: false # why\n", flag, "spec:\n  values:\n    scale: true # why\n"},
		"a quoted value":            {"spec:\n  values:\n    scale: 'no'\n    x: 1\n", flag, "spec:\n  values:\n    scale: true\n    x: 1\n"},
		"an empty map":              {"spec:\n  values: {}\n", flag, flag + "\n"},
		"no value":                  {"spec:\n  values:\n  x: 1\n", flag, flag + "\n  x: 1\n"},
		"a flow map":                {"spec: {values: {a: 'b}'}}\n", flag, "spec: {values: {a: 'b}', \"scale\":true}}\n"},
		"JSON":                      {`{"spec": {"rules": []}}`, item, `{"spec": {"rules": [{"a":"b"}]}}`},
		"a list at its key's depth": {"spec:\n  rules:\n  - c: |\n      # text\n  x: 1\n", item, "spec:\n  rules:\n  - c: |\n      # text\n  - a: b\n  x: 1\n"},
		"an item that is there":     {item + "\n", item, item + "\n"},
		"CRLF with no last end":     {"spec:\r\n  x: 1", item, "spec:\r\n  x: 1\r\n  rules:\r\n    - a: b"},
		"a text at the very end":    {"spec:\n  x: |\n    a", item, ""},
		"only comments":             {"# none\n", flag, "# none\n" + flag + "\n"},
		"an anchor in use":          {"spec:\n  values: &v\n    a: b\n  other: *v\n", flag, ""},
		"a list for a map":          {"spec:\n  values: [a]\n", flag, ""},
	} {
		if got, isDone := Merge(each.text, each.snippet); isDone != (each.want != "") || (isDone && got != each.want) {
			t.Errorf("%s gives %t:\n%s", name, isDone, got)
		}
	}
}
