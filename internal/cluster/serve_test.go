package cluster

import (
	"fmt"
	"testing"
)

func TestChoose(t *testing.T) {
	asIs, v1, v2, other := demands{"kind": ""}, demands{"kind": "v1"}, demands{"kind": "v2"}, demands{"namespace": "created"}
	for name, each := range map[string]struct {
		waiting []demands
		changes demands
		want    string
	}{
		"different things":                     {[]demands{v1, other}, demands{}, "[0 1] false"},
		"one thing in one way":                 {[]demands{v1, v1}, demands{}, "[0 1] false"},
		"one thing in two ways":                {[]demands{v1, v2, other}, demands{}, "[0 2] false"},
		"a change waits for who needs none":    {[]demands{v1, asIs, other}, demands{}, "[1 2] false"},
		"a change that is made already":        {[]demands{v2, v1}, v1, "[1] false"},
		"the sandbox is kept while it is good": {[]demands{asIs, other}, v1, "[1] false"},
		"and replaced when it suits nobody":    {[]demands{v2, asIs}, v1, "[1] true"},
	} {
		if got := fmt.Sprint(choose(each.waiting, each.changes)); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}
