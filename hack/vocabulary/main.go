// Command vocabulary prints the words that the renderers' libraries, and the Kubernetes API, have in their own source.
// Run it after upgrading one of them: go generate ./internal/redact
package main

import (
	"fmt"
	"go/scanner"
	"go/token"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Messages have spaces. From the second group, which names template functions and API values, single words count too.
var (
	sayMessages = []string{
		"encoding/base64", "encoding/json", "io", "io/fs", "internal/oserror",
		"regexp/syntax", "strconv", "archive/tar", "compress/gzip",
		"go.yaml.in/yaml/v2", "go.yaml.in/yaml/v3", "sigs.k8s.io/yaml",
		"gopkg.in/evanphx/json-patch.v4",
		"github.com/Masterminds/semver/v3",
		"github.com/santhosh-tekuri/jsonschema/v6/kind",
		"helm.sh/helm/v4/pkg/chart/common/util", "helm.sh/helm/v4/pkg/chart/loader/archive",
		"helm.sh/helm/v4/pkg/chart/v2", "helm.sh/helm/v4/pkg/chart/v2/loader", "helm.sh/helm/v4/pkg/chart/v2/util",
		"sigs.k8s.io/kustomize/api/filters/...",
		"sigs.k8s.io/kustomize/api/internal/accumulator", "sigs.k8s.io/kustomize/api/internal/builtins",
		"sigs.k8s.io/kustomize/api/internal/generators", "sigs.k8s.io/kustomize/api/internal/loader",
		"sigs.k8s.io/kustomize/api/internal/plugins/loader", "sigs.k8s.io/kustomize/api/internal/target",
		"sigs.k8s.io/kustomize/api/kv", "sigs.k8s.io/kustomize/api/resmap", "sigs.k8s.io/kustomize/api/resource",
		"sigs.k8s.io/kustomize/kyaml/filesys", "sigs.k8s.io/kustomize/kyaml/kio", "sigs.k8s.io/kustomize/kyaml/yaml",
		"github.com/google/go-jsonnet",
		"github.com/google/go-jsonnet/internal/parser", "github.com/google/go-jsonnet/internal/program",
	}
	sayNames = []string{
		"text/template", "text/template/parse",
		"helm.sh/helm/v4/pkg/engine", "github.com/Masterminds/sprig/v3",
		"sigs.k8s.io/kustomize/api/types", "sigs.k8s.io/kustomize/kyaml/resid",
		"k8s.io/api/core/v1", "k8s.io/api/apps/v1",
	}
	// The system's errors, and types as Go prints them.
	others = "directory denied permission lstat stat open symlink " +
		"interface float64 int64 string bool map " +
		"MalformedYAMLError kubeVersion incompatible requires Kubernetes"

	word = regexp.MustCompile(`[\w-]+`)
	verb = regexp.MustCompile(`%[-+#.\d]*[a-zA-Z]|protobuf:"[^"]*"`)
	keep = regexp.MustCompile(`^[A-Za-z][A-Za-z-]*(\d{1,3}[a-z]*)?$`)
)

func main() {
	words := map[string]bool{}
	texts := slices.Concat(literals(sayMessages, true), literals(sayNames, false), []string{others})
	for _, each := range word.FindAllString(verb.ReplaceAllString(strings.Join(texts, " "), " "), -1) {
		if keep.MatchString(each) && len(each) <= 24 {
			words[each] = true
		}
	}
	line := ""
	for _, each := range slices.Sorted(maps.Keys(words)) {
		if len(line)+len(each) > 160 {
			fmt.Println(line)
			line = ""
		}
		line = strings.TrimSpace(line + " " + each)
	}
	fmt.Println(line)
}

func literals(packages []string, onlyMessages bool) (texts []string) {
	const fileOnEachLine = `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	arguments := append([]string{"list", "-f", fileOnEachLine}, packages...)
	files, err := exec.Command("go", arguments...).Output()
	if err != nil {
		log.Fatal(err)
	}
	for file := range strings.Lines(string(files)) {
		source, err := os.ReadFile(strings.TrimSpace(file))
		if err != nil {
			log.Fatal(err)
		}
		if strings.Contains(file, "generated") {
			continue
		}
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
		for _, kind, literal := tokens.Scan(); kind != token.EOF; _, kind, literal = tokens.Scan() {
			text, _ := strconv.Unquote(literal)
			if kind == token.STRING && len(text) < 300 && (!onlyMessages || strings.Contains(text, " ")) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
