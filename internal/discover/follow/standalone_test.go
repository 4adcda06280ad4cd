package follow

import (
	"fmt"
	"testing"
)

func TestUnreached(t *testing.T) {
	for name, each := range map[string]struct {
		edges [][]int
		want  string
	}{
		"none reaches another":   {[][]int{nil, nil}, "[0 1]"},
		"a chain":                {[][]int{nil, {0}, {1}}, "[2]"},
		"one that has itself":    {[][]int{nil, {0, 1}}, "[1]"},
		"a cycle":                {[][]int{nil, {2}, {1, 0}}, "[1]"},
		"a cycle below another":  {[][]int{{1}, {0}, {1}}, "[2]"},
		"two that share a child": {[][]int{{2}, {2}, nil}, "[0 1]"},
	} {
		if got := fmt.Sprint(unreached(each.edges)); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}
