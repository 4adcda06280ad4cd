package argocd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"dario.cat/mergo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// maxApplications is as many as following takes from one root.
const maxApplications = 5000

type generator struct {
	List     *listGenerator        `json:"list"`
	Git      *gitGenerator         `json:"git"`
	Clusters *clusterGenerator     `json:"clusters"`
	Matrix   *combination          `json:"matrix"`
	Merge    *combination          `json:"merge"`
	Selector *metav1.LabelSelector `json:"selector"`
}

type listGenerator struct {
	Elements     elements `json:"elements"`
	ElementsYAML string   `json:"elementsYaml"`
}

type clusterGenerator struct {
	Selector metav1.LabelSelector `json:"selector"`
	Values   map[string]string    `json:"values"`
	FlatList bool                 `json:"flatList"`
}

// combination has its children as they are written, since a matrix fills the second with the first's parameters.
type combination struct {
	Generators []map[string]any `json:"generators"`
	MergeKeys  []string         `json:"mergeKeys"`
}

var (
	fromFiles    = []string{"list", "git", "clusters", "matrix", "merge"}
	fromServices = []string{"scmProvider", "pullRequest", "plugin", "clusterDecisionResource"}
)

// unanswerable is a generator whose parameters cannot be had here, with the reason if that is not its nature.
type unanswerable struct {
	name    string
	problem *message.Problem
}

func (u unanswerable) Error() string { return u.name }

// failure is a problem on its way up through the generators.
type failure struct{ *message.Problem }

func (f failure) Error() string { return string(f.Reason.Code) }

// generation is one run of an ApplicationSet's generators.
type generation struct {
	syntax
	// open gives a Git repository's files, and clusters those that Argo CD knows.
	open     func(ctx context.Context, address, revision string) (*render.Tree, error)
	clusters func(ctx context.Context) ([]cluster, error)
	// read are the files that gave parameters.
	read []model.File
}

// kindOf names the one generator in an entry of `generators`.
func kindOf(written map[string]any) (string, error) {
	kinds := seq.Where(slices.Concat(fromFiles, fromServices), func(name string) bool { return written[name] != nil })
	if len(kinds) != 1 {
		return "", fmt.Errorf("an entry of generators has %d generators, and needs exactly one", len(kinds))
	}
	return kinds[0], nil
}

func (g *generation) generate(ctx context.Context, written map[string]any) (all []parameters, err error) {
	kind, err := kindOf(written)
	if err != nil {
		return nil, err
	} else if slices.Contains(fromServices, kind) {
		return nil, unanswerable{name: kind}
	}
	typed, problem := decode[generator](written, "generators")
	switch {
	case problem != nil:
		err = failure{problem}
	case typed.List != nil:
		all, err = g.fromList(typed.List)
	case typed.Git != nil:
		all, err = g.fromGit(ctx, typed.Git)
	case typed.Clusters != nil:
		all, err = g.fromClusters(ctx, typed.Clusters)
	case typed.Matrix != nil:
		all, err = g.matrix(ctx, typed.Matrix)
	default:
		all, err = g.merge(ctx, typed.Merge)
	}
	isSelected := func(each parameters) bool { return selects(typed.Selector, flatten(each, "", map[string]string{})) }
	return seq.Where(all, isSelected), err
}

// selects matches a label selector against values. It also accepts values that no label may have, such as an address.
func selects(selector *metav1.LabelSelector, values map[string]string) bool {
	selector = cmp.Or(selector, &metav1.LabelSelector{})
	for key, wanted := range selector.MatchLabels {
		if value, exists := values[key]; !exists || value != wanted {
			return false
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(each metav1.LabelSelectorRequirement) bool {
		value, exists := values[each.Key]
		isIn := exists && slices.Contains(each.Values, value)
		return !map[metav1.LabelSelectorOperator]bool{
			metav1.LabelSelectorOpIn:           isIn,
			metav1.LabelSelectorOpNotIn:        !isIn,
			metav1.LabelSelectorOpExists:       exists,
			metav1.LabelSelectorOpDoesNotExist: !exists,
		}[each.Operator]
	})
}

// fromList runs a list generator.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/generators/list.go
func (g *generation) fromList(list *listGenerator) ([]parameters, error) {
	for index := 0; index < len(list.Elements) && !g.isGo(); index++ {
		element := list.Elements[index]
		values, _ := element["values"].(map[string]any)
		for key, value := range values {
			delete(element, "values")
			element["values."+key] = value
		}
		for _, key := range slices.Sorted(maps.Keys(element)) {
			if _, isText := element[key].(string); !isText && (key != "values" || values == nil) {
				return nil, fmt.Errorf("%s in an element of a list is not text, which needs goTemplate or quotes", key)
			}
		}
	}
	more, err := readYAML[[]parameters](list.ElementsYAML)
	if err != nil {
		return nil, errors.New("elementsYaml is no list of maps")
	}
	return seq.Map(append(list.Elements, more...), func(each parameters) parameters {
		if each == nil {
			return parameters{}
		}
		return each
	}), nil
}

// withValues adds a generator's own values, which may use its parameters.
func (g *generation) withValues(each parameters, values map[string]string) (parameters, error) {
	filled := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var err error
		if filled[key], err = g.fill(values[key], each); err != nil {
			return nil, err
		}
	}
	if !g.isGo() {
		maps.Copy(each, flat(parameters{"values": filled}))
	} else if len(filled) > 0 {
		each["values"] = filled
	}
	return each, nil
}

// fromClusters runs a cluster generator.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/generators/cluster.go
func (g *generation) fromClusters(ctx context.Context, wanted *clusterGenerator) (all []parameters, err error) {
	known, err := g.clusters(ctx)
	if err != nil {
		return nil, err
	}
	chosen := seq.Where(known, func(each cluster) bool { return selects(&wanted.Selector, each.labels) })
	isLocal := func(each cluster) bool { return each.server == inCluster.server }
	selectsAll := len(wanted.Selector.MatchLabels)+len(wanted.Selector.MatchExpressions) == 0
	if selectsAll && !slices.ContainsFunc(chosen, isLocal) {
		chosen = append(chosen, inCluster)
	}
	for _, each := range chosen {
		one := parameters{
			"name":           each.name,
			"nameNormalized": normalize(each.name),
			"server":         each.server,
			"project":        each.project,
		}
		metadata := parameters{}
		sections := map[string]map[string]string{"labels": each.labels, "annotations": each.annotations}
		for section, entries := range sections {
			if len(entries) > 0 {
				metadata[section] = maps.Clone(entries)
				one["metadata"] = metadata
			}
		}
		if !g.isGo() {
			one = flat(one)
		}
		if one, err = g.withValues(one, wanted.Values); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	if wanted.FlatList {
		return []parameters{{"clusters": all}}, nil
	}
	return all, nil
}

// isOwnValue is true of a generator's `values`, which may use parameters that it has yet to give.
func isOwnValue(keys []string) bool {
	if len(keys) < 3 {
		return false
	}
	kind, setting := keys[len(keys)-3], keys[len(keys)-2]
	return setting == "values" && (kind == "git" || kind == "clusters")
}

// matrix combines each result of the first generator with each result of the second.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/generators/matrix.go
func (g *generation) matrix(ctx context.Context, matrix *combination) (all []parameters, err error) {
	if len(matrix.Generators) != 2 {
		return nil, fmt.Errorf("a matrix has %d generators, and needs exactly two", len(matrix.Generators))
	}
	firsts, err := g.generate(ctx, matrix.Generators[0])
	for _, first := range firsts {
		filled, err := g.fillAll(matrix.Generators[1], first, isOwnValue)
		var seconds []parameters
		if err == nil {
			seconds, err = g.generate(ctx, filled.(map[string]any))
		}
		for _, second := range seconds {
			for _, key := range slices.Sorted(maps.Keys(first)) {
				if value, clashes := second[key]; clashes && !g.isGo() && fmt.Sprint(value) != fmt.Sprint(first[key]) {
					return nil, fmt.Errorf("both generators of a matrix give %s, with different values", key)
				}
			}
			all = append(all, g.over(second, first))
		}
		if err != nil {
			return nil, err
		} else if len(all) > maxApplications {
			return nil, fmt.Errorf("a matrix gives more than the limit of %d Applications", maxApplications)
		}
	}
	return all, err
}

// over lays one set of parameters over another, which it modifies.
func (g *generation) over(under, upper parameters) parameters {
	if !g.isGo() {
		maps.Copy(under, upper)
		return flat(under)
	}
	_ = mergo.Merge(&under, upper, mergo.WithOverride) // both are maps
	return under
}

// merge lays the results of later generators over those of the first that have the same mergeKeys.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/applicationset/generators/merge.go
func (g *generation) merge(ctx context.Context, merge *combination) (all []parameters, err error) {
	if len(merge.Generators) < 2 || len(merge.MergeKeys) == 0 {
		return nil, errors.New("a merge needs two generators or more, and mergeKeys")
	}
	positions := map[string]int{}
	for index, child := range merge.Generators {
		given, err := g.generate(ctx, child)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, each := range given {
			keyValues := seq.Map(merge.MergeKeys, func(key string) any { return each[key] })
			encoded, _ := json.Marshal(keyValues) // they were JSON before
			key := string(encoded)
			if position, isInFirst := positions[key]; seen[key] {
				return nil, fmt.Errorf("generator %d of a merge gives the same mergeKeys twice", index+1)
			} else if isInFirst {
				all[position] = g.over(all[position], each)
			} else if index == 0 {
				positions[key] = len(all)
				all = append(all, each)
			}
			seen[key] = true
		}
	}
	return all, nil
}
