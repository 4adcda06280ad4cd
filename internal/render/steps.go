package render

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	// maxSteps bounds the rounds of loops and the calls of templates in one render. A count gives the same answer on a
	// busy machine; a clock would not.
	maxSteps     = 1_000_000
	stepFunction = "_step"
)

var errTooManySteps = fmt.Errorf("its loops and named templates run more than the limit of %d times; "+
	"look for a count that is too large, or a template that calls itself", maxSteps)

// countSteps makes the chart's templates fail past maxSteps. finish puts the templates back as they were, and reports
// whether the limit was passed.
// Helm's engine has no hook for this, so each body that can repeat is given a call that prints nothing.
func countSteps(chart *helmchart.Chart, functions template.FuncMap) (finish func() (passed bool)) {
	steps := 0
	functions[stepFunction] = func() (string, error) {
		if steps++; steps > maxSteps {
			return "", errTooManySteps
		}
		return "", nil
	}
	written := map[*helmchart.Chart][]*common.File{}
	anyChart(chart, func(each *helmchart.Chart) bool {
		if _, seen := written[each]; !seen { // aliases of one subchart share its own subcharts
			written[each] = each.Templates
			each.Templates = seq.Map(each.Templates, func(file *common.File) *common.File {
				return &common.File{Name: file.Name, ModTime: file.ModTime, Data: []byte(withSteps(string(file.Data)))}
			})
		}
		return false
	})
	return func() bool {
		for each, templates := range written {
			each.Templates = templates
		}
		return steps > maxSteps
	}
}

var trimMarker = regexp.MustCompile(`\s-$`)

// withSteps turns {{ range . -}} into {{ range .}}{{_step -}}, which keeps every line's number, and trims the same
// space.
func withSteps(text string) string {
	tree, defined := parse.New(stepFunction), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck | parse.ParseComments
	if _, err := tree.Parse(text, "", "", defined); err != nil {
		return text // Helm reports it
	}
	bodies := map[parse.Pos]bool{}
	for _, each := range defined {
		if each != tree && !parse.IsEmptyTree(each.Root) { // only an empty definition leaves an earlier one in force
			bodies[each.Root.Pos] = true
		}
		findLoops(each.Root, bodies)
	}
	var counted strings.Builder
	done := 0
	for _, body := range slices.Sorted(maps.Keys(bodies)) {
		header := text[done:strings.LastIndex(text[:body], "}}")]
		if trimMarker.MatchString(header[max(len(header)-2, 0):]) {
			header = header[:len(header)-2]
		}
		counted.WriteString(header + "}}{{" + stepFunction)
		done += len(header)
	}
	counted.WriteString(text[done:])
	if !parse.IsEmptyTree(tree.Root) && !strings.HasSuffix(text, "{") { // a file can be included too
		counted.WriteString("{{" + stepFunction + "}}")
	}
	return counted.String()
}

func findLoops(list *parse.ListNode, bodies map[parse.Pos]bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.RangeNode:
			branch, bodies[node.List.Pos] = node.BranchNode, true
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		findLoops(branch.List, bodies)
		findLoops(branch.ElseList, bodies)
	}
}
