package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file writes like commands as one shell loop, which runs the very same commands in the same order.

const (
	// shortestLoop is the number of rounds from which a loop reads better than its commands.
	shortestLoop = 4
	// longestRound is the most commands that one object needs in a row.
	longestRound = 3
	loopWidth    = 100
)

// shellWord is what a loop may put in a variable: no shell gives any of these characters a meaning.
var shellWord = regexp.MustCompile(`[A-Za-z0-9_][A-Za-z0-9_.:-]*`)

// asLoops takes commands that are one to a line.
func asLoops(script string) string {
	var written []string
	for commands := strings.Split(script, "\n"); len(commands) > 0; {
		var rounds []string
		length := 1
		for ; length <= longestRound && len(rounds) < shortestLoop; length++ {
			rounds = alikeRounds(commands, length)
		}
		if loop, isLoop := loopOver(rounds); isLoop {
			written, commands = append(written, loop), commands[len(rounds)*(length-1):]
		} else {
			written, commands = append(written, commands[0]), commands[1:]
		}
	}
	return strings.Join(written, "\n")
}

// alikeRounds gives the first runs of that many commands, for as long as they differ only in words.
func alikeRounds(commands []string, length int) (rounds []string) {
	var shape []string
	for chunk := range slices.Chunk(commands, length) {
		round := strings.Join(chunk, "\n")
		between := shellWord.Split(round, -1)
		if shape != nil && !slices.Equal(between, shape) {
			break
		}
		shape, rounds = between, append(rounds, round)
	}
	return rounds
}

// loopOver makes a variable of each word in which the rounds differ. Words that always agree share one.
func loopOver(rounds []string) (loop string, isLoop bool) {
	if len(rounds) < shortestLoop || strings.Contains(rounds[0], "$(") { // which has quotes of its own
		return "", false
	}
	words := seq.Map(rounds, func(round string) []string { return shellWord.FindAllString(round, -1) })
	between := shellWord.Split(rounds[0], -1)
	var columns [][]string
	var body strings.Builder
	var quote rune
	for index, word := range words[0] {
		body.WriteString(between[index])
		quote = quoteAfter(quote, between[index])
		column := seq.Map(words, func(row []string) string { return row[index] })
		if len(slices.Compact(slices.Clone(column))) == 1 {
			body.WriteString(word)
			continue
		}
		if strings.HasSuffix(between[index], `\`) || strings.HasSuffix(between[index], "$") {
			return "", false
		}
		number := slices.IndexFunc(columns, func(other []string) bool { return slices.Equal(other, column) })
		if number < 0 {
			number, columns = len(columns), append(columns, column)
		}
		spellings := map[rune]string{0: `"$%s"`, '\'': `'"$%s"'`, '"': `${%s}`}
		fmt.Fprintf(&body, spellings[quote], variable(number))
	}
	body.WriteString(between[len(between)-1])
	if len(columns) == 0 {
		return "", false
	}
	return loopHead(columns) + "\n  " + strings.ReplaceAll(body.String(), "\n", "\n  ") + "\ndone", true
}

func variable(number int) string { return fmt.Sprintf("v%d", number+1) }

// quoteAfter is the quote that is open after the text, or 0.
func quoteAfter(quote rune, text string) rune {
	isEscaped := false
	for _, character := range text {
		switch {
		case isEscaped:
			isEscaped = false
		case character == '\\' && quote != '\'':
			isEscaped = true
		case character == quote:
			quote = 0
		case quote == 0 && (character == '\'' || character == '"'):
			quote = character
		}
	}
	return quote
}

func loopHead(columns [][]string) string {
	if len(columns) == 1 {
		return wrapped("for "+variable(0)+" in", columns[0]) + "; do"
	}
	var names, rows []string
	for number := range columns {
		names = append(names, variable(number))
	}
	for round := range columns[0] {
		values := seq.Map(columns, func(column []string) string { return column[round] })
		rows = append(rows, "'"+strings.Join(values, " ")+"'")
	}
	return wrapped(`printf '%s\n'`, rows) + " |\nwhile read -r " + strings.Join(names, " ") + "; do"
}

func wrapped(start string, words []string) string {
	lines := []string{start}
	for _, word := range words {
		if last := len(lines) - 1; len(lines[last])+len(word) < loopWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, "    "+word)
		}
	}
	return strings.Join(lines, " \\\n")
}
