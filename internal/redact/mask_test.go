package redact

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPlaceholderKeepsTheForm(t *testing.T) {
	for value, want := range map[string]string{"": "", "zZ9": "aA11", "8080": "91911", "db.example.com": "ec.fybnqmf.dpnn", "a b!": "b cc!", "é": "xx", "$%": "x$%"} {
		if got := Placeholder(value); got != want {
			t.Errorf("%q gives %q, want %q", value, got, want)
		}
	}
}

// A template may cut a value, change its case or count it.
func TestPlaceholderDiffersInEveryWay(t *testing.T) {
	const alphabet = "abcxyzABCXYZ0189"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		value := make([]byte, 1+random.IntN(12))
		for index := range value {
			value[index] = alphabet[random.IntN(len(alphabet))]
		}
		masked := Placeholder(string(value))
		for index := range value {
			if len(masked) == len(value) || strings.EqualFold(masked[index:index+1], string(value[index])) {
				t.Fatalf("%q gives %q", value, masked)
			}
		}
	}
}
