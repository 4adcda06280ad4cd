package redact

import (
	"cmp"
	"strings"
)

// RenderError is a renderer's error, with only the words that Guard.Error keeps.
func RenderError(err error, names Words, guard *Guard) Value {
	return shown(cmp.Or(guard.Error(err.Error(), names), gap))
}

// CommonError narrows the error of a render that had secret input. A Secret's value may be any word, one of the
// library's too. So a word stays only if the render with placeholders has failed with the same word in the same place,
// or if it is a position in a file. masked is the zero Value if that render did not fail.
func CommonError(actual, masked Value) Value {
	words, others := strings.Fields(actual.String()), strings.Fields(masked.String())
	shared := min(len(words), len(others))
	head, tail := 0, 0
	for head < shared && words[head] == others[head] {
		head++
	}
	for head+tail < shared && words[len(words)-1-tail] == others[len(others)-1-tail] {
		tail++
	}
	for index := head; index < len(words)-tail; index++ {
		if !position.MatchString(words[index]) {
			words[index] = gap
		}
	}
	return shown(gaps.ReplaceAllString(strings.Join(words, " "), gap))
}

// gap stands for the words that an error has lost.
const gap = "…"
