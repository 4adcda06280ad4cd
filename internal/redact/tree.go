package redact

import (
	"encoding/base64"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// This file makes printable what is too large to hide whole: an object, a list, or a text of many lines.

// Difference gives the two values of a field that a deploy changes. before and after are the forms that have them.
// Of a list or a long text, only the items and the lines that must be hidden are.
func (s Sensitive) Difference(before, after *unstructured.Unstructured, d fields.Difference) Values {
	former, later := s.part(before, d.Former, d.Before), s.part(after, d.Path, d.After)
	isIndistinct := fields.Equal(former, later)
	if former == Mark || later == Mark || s.isSecretContent(d.Path) || s.Field(d.Path).isHidden {
		return Values{hidden, hidden}
	}
	text, isText := d.After.(string)
	if masked, _ := later.(string); isText && masked != text {
		earlier, _ := d.Before.(string)
		later = markNewLines(masked, text, earlier)
		isIndistinct = later == former
	}
	if isIndistinct {
		return Values{hidden, hidden}
	}
	return Values{shown(former), shown(later)}
}

func (s Sensitive) part(object *unstructured.Unstructured, path fields.Path, value any) any {
	parent, _ := fields.Get(object.Object, path[:len(path)-1])
	return masking{s, justMark}.node(path, keyIn(parent, fields.Name(path, -1)), value)
}

// Body is the manifest with Mark in the place of each hidden value. A CRD's schemas run to megabytes, and are left out.
func (s Sensitive) Body() Value {
	content, versions := kube.WithoutSOPS(s.origin.Manifest.Object), fields.Named("spec", "versions")
	if kube.KeyOf(s.origin.Manifest).GroupKind == kube.CRD {
		var schemas []fields.Path
		for index := range fields.Items(fields.At(s.origin.Manifest, versions)) {
			schemas = append(schemas, below(atIndex(versions, index), "schema"))
		}
		content, _ = fields.Without(content, schemas)
	}
	return shown(masking{s, justMark}.node(nil, "", content))
}

func justMark(fields.Path, any) any { return Mark }

// Manifest is the whole manifest, for a program that validates it. What stands in for a value has that value's type.
func (s Sensitive) Manifest() Value {
	standIn := func(path fields.Path, value any) any {
		section := fields.Name(path, 0)
		switch value.(type) {
		case bool:
			return false
		case int64, float64:
			return int64(0)
		}
		if section == "binaryData" || (section == "data" && s.isSecret) {
			return base64.StdEncoding.EncodeToString([]byte(Mark))
		}
		return Mark
	}
	return shown(masking{s, standIn}.node(nil, "", kube.WithoutSOPS(s.origin.Manifest.Object)))
}

type masking struct {
	Sensitive
	standIn func(path fields.Path, value any) any
}

// node copies a value. key is the name by which a text there may be a credential.
func (m masking) node(path fields.Path, key string, node any) any {
	switch node := node.(type) {
	case nil:
		return nil
	case map[string]any:
		masked := make(map[string]any, len(node))
		for name, child := range node {
			at := below(path, name)
			if m.hidesKey(at) {
				masked[Mark] = m.standIn(at, child)
			} else {
				masked[name] = m.node(at, keyIn(node, name), child)
			}
		}
		return masked
	case []any:
		masked := make([]any, len(node))
		for index, item := range node {
			masked[index] = m.node(atIndex(path, index), keyOfItem(node, index, key), item)
		}
		return masked
	}
	if value := m.scalar(path, key, node); value.IsShown() {
		return value.content
	}
	return m.standIn(path, node)
}

// hidesKey is true of a key that a secret input has made.
func (m masking) hidesKey(path fields.Path) bool {
	return m.origin.HasSecretInput && m.Field(path).isHidden
}

func (m masking) scalar(path fields.Path, key string, value any) Value {
	text, isText := value.(string)
	if !isText {
		return m.judge(path, value, false)
	} else if strings.HasPrefix(text, "ENC[") { // what SOPS has encrypted says nothing to a reader
		return hidden
	}
	masked, guard := withoutCredentialLines(text), m.origin.Guard
	if IsLong(text) && !guard.holdsLongText(text) {
		masked = withoutLines(masked, func(line string) bool {
			return guard.HoldsAnySecret(line) || guard.Text(line) != line
		})
	} else if masked != text {
		return hidden
	}
	return m.judge(path, masked, isCredentialKey(key))
}

// IsLong is true of a text of several lines.
func IsLong(text string) bool { return strings.Contains(strings.TrimSuffix(text, "\n"), "\n") }

// Tree is the backstop for a printable value: it withholds each text in it that has a known credential.
// It copies only what it changes.
func (g *Guard) Tree(node any) any {
	if !g.HoldsLongSecret(node) {
		return node
	}
	switch node := node.(type) {
	case map[string]any:
		kept := maps.Clone(node)
		for key, child := range node {
			delete(kept, key)
			kept[g.Text(key)] = g.Tree(child)
		}
		return kept
	case []any:
		return seq.Map(node, g.Tree)
	}
	return Mark
}
