package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/ssa-preflight/ssa-preflight/internal/redact"
)

// Helm's own validation reads whatever file or address a schema names, and cannot be given another loader.
// So this is the same validation, with the guarded fetcher as its only way out.
// https://github.com/helm/helm/blob/v4.3.2/pkg/chart/common/util/jsonschema.go

const schemaAddress = "file:///values.schema.json"

// schemaLoader gets what a schema refers to, and remembers the first that it could not.
type schemaLoader struct {
	fetch   func(address string) (string, error)
	failure error
}

func (l *schemaLoader) Load(address string) (any, error) {
	if strings.HasPrefix(address, "urn:") { // which Helm takes for a schema that allows everything
		return true, nil
	}
	text, err := "", errors.New("it is no part of the schema's own file")
	if l.fetch != nil && !strings.HasPrefix(address, "file:") {
		text, err = l.fetch(address)
	}
	if err != nil {
		l.failure = cmp.Or(l.failure, fmt.Errorf("%s: %w", redact.Address(address), err))
		return nil, err
	}
	return jsonschema.UnmarshalJSON(strings.NewReader(text))
}

// compiledSchema has one of its three fields.
type compiledSchema struct {
	schema *jsonschema.Schema
	// invalid is a fault of the schema, and unread why something that it refers to could not be had.
	invalid, unread error
}

// compileSchema does the work once in a run, since many releases share a chart.
func (o Options) compileSchema(text []byte) compiledSchema {
	type compiling [sha256.Size]byte
	return Once(cmp.Or(o.Cache, &Cache{}), compiling(sha256.Sum256(text)), func() (compiled compiledSchema) {
		defer func() {
			if failure := recover(); failure != nil { // as Helm does, since odd input can make the library panic
				compiled.invalid = fmt.Errorf("unable to validate schema: %v", failure)
			}
		}()
		loader, compiler := &schemaLoader{fetch: o.FetchText}, jsonschema.NewCompiler()
		compiler.UseLoader(loader)
		content, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err == nil {
			err = compiler.AddResource(schemaAddress, content)
		}
		if err == nil {
			compiled.schema, err = compiler.Compile(schemaAddress)
		}
		if loader.failure != nil {
			return compiledSchema{unread: loader.failure}
		}
		compiled.invalid = err
		return compiled
	})
}

// validateValues holds the values to the schemas of a chart and of its dependencies.
// A schema that cannot be read in full is passed over, and unread says why.
func (o Options) validateValues(chart *helmchart.Chart, values map[string]any) (faults []string, unread error) {
	if chart.Schema != nil {
		compiled := o.compileSchema(chart.Schema)
		fault := compiled.invalid
		if compiled.schema != nil {
			fault = compiled.schema.Validate(values)
		}
		if fault != nil {
			heading := fmt.Sprintf("jsonschema validation failed with '%s#'\n", schemaAddress)
			faults = append(faults, chart.Name()+":\n"+strings.TrimPrefix(fault.Error(), heading))
		}
		unread = compiled.unread
	}
	for _, dependency := range chart.Dependencies() {
		switch own := values[dependency.Name()].(type) {
		case nil:
		case map[string]any:
			more, moreUnread := o.validateValues(dependency, own)
			faults, unread = append(faults, more...), cmp.Or(unread, moreUnread)
		default:
			faults = append(faults, dependency.Name()+":\ninvalid type for values: expected object (map)")
		}
	}
	return faults, unread
}
