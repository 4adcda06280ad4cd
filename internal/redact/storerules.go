package redact

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
)

// place is a value at a path, whichever item of a list it is in. A live list may be in another order than the render's.
type place struct {
	shape string
	value string
}

func shapeOf(path fields.Path) string {
	var shape strings.Builder
	for _, step := range path {
		if step.FieldName != nil {
			shape.WriteString("." + *step.FieldName)
		}
	}
	return shape.String()
}

func placeOf(path fields.Path, value any) place { return place{shapeOf(path), fmt.Sprint(value)} }

func placesIn(object *unstructured.Unstructured) sets.Set[place] {
	places := sets.New[place]()
	if object != nil {
		eachScalar(object.Object, nil, "", func(path fields.Path, _ string, value any) {
			places.Insert(placeOf(path, value))
		})
	}
	return places
}

// hidesValue is Sensitive.Value for one text, number or boolean of a stored object. The first case that fits decides.
func (p *pass) hidesValue(path fields.Path, key string, value any) bool {
	text, isText := value.(string)
	isRendered := p.plain.Has(placeOf(path, value))
	switch {
	case value == nil, isText && text == "", isRendered && p.InRepository:
		return false
	case !isRendered && p.fromSecret.Has(shapeOf(path)):
		return true
	case !isText:
		return false
	case IsCredential(key, text), p.recognizes(path, text), !isRendered && p.hasHiddenName(text):
		return !p.isFixed(path, text) && !p.isMark(path)
	case isRendered:
		return false
	case p.IsDeclaration && fields.Name(path, 0) == "status":
		return p.hidesInStatus(key, text)
	case !p.HasSecretInput, p.explains(text), IsSafe(path, value):
		return false
	}
	return !p.isFixed(path, text) && !p.isMark(path) && !isServersOwn(path)
}

// hidesKey is Sensitive.Field for a map's key, which is the last step of the path.
func (p *pass) hidesKey(path fields.Path) bool {
	key := fields.Name(path, -1)
	isUnexplained := p.HasSecretInput && !p.explains(key)
	if p.IsDeclaration && fields.Name(path, 0) == "status" {
		return false
	}
	switch {
	case p.Words == nil && p.texts.Has(key), wellKnownName.MatchString(key), p.isMark(path):
		return false
	case bookkeeping.MatchString(key):
		return false
	case p.isSecret && p.Manifest == nil && p.Words == nil: // a chart or a deployer reads it by its keys
		isUnexplained = false
	}
	if !isUnexplained && !p.recognizes(path, key) && !p.hasHiddenName(key) {
		return false
	}
	return !kube.DeclaredSteps(p.kind, path)[len(path)-1]
}

// hidesInStatus is for the status of a unit's own object. A message may quote any value of the unit or of its parent,
// and an id in a Flux inventory has the name of an object that the unit once deployed.
func (p *pass) hidesInStatus(key, text string) bool {
	if key != "id" {
		return key == "message" && (p.HasSecretInput || p.DeclaresSecretInput)
	}
	namespace, rest, _ := strings.Cut(text, "_")
	name, _, _ := strings.Cut(rest, "_")
	return p.HidesName(kube.Key{Namespace: namespace, Name: name}, Provenance{HasSecretInput: p.DeclaresSecretInput})
}

func (p *pass) explains(text string) bool {
	if p.Words != nil {
		return p.Words.Explain(text)
	}
	return p.texts.Has(text)
}

// settings are the fields below which a workload gets its settings.
var settings = []string{"data", "binaryData", "stringData", "env", "args", "command", "annotations", "values"}

// recognizes looks for a short value only among settings. Elsewhere `app` or `http` is more likely to be just that.
func (p *pass) recognizes(path fields.Path, text string) bool {
	isSetting := slices.ContainsFunc(path, func(step fieldpath.PathElement) bool {
		return step.FieldName != nil && slices.Contains(settings, *step.FieldName)
	})
	return p.guard.HoldsLongSecret(text) || (isSetting && p.guard.HoldsAnySecret(text))
}

var percentage = regexp.MustCompile(`^\d{1,3}%$`)

// isFixed is true of a text that the server holds to a set of words, or to the form of a time or a quantity.
func (p *pass) isFixed(path fields.Path, text string) bool {
	switch found := kube.TypeAt(p.kind, path); found {
	case nil:
		return false
	case timeType, microTimeType, quantityType:
		return true
	case intOrStringType:
		return percentage.MatchString(text)
	default:
		return found.Kind() == reflect.String && found.PkgPath() != ""
	}
}

var (
	timeType        = reflect.TypeFor[metav1.Time]()
	microTimeType   = reflect.TypeFor[metav1.MicroTime]()
	quantityType    = reflect.TypeFor[resource.Quantity]()
	intOrStringType = reflect.TypeFor[intstr.IntOrString]()
	bytesType       = reflect.TypeFor[[]byte]()
)

var (
	// defaulted are the fields of plain text that the server or one of its controllers fills in.
	defaulted = []string{
		"apiGroup", "apiVersion", "clusterIP", "clusterIPs", "finalizers", "kind", "nodeName", "schedulerName",
		"storageClassName", "terminationMessagePath", "volumeName",
	}
	// bookkeeping are the labels and annotations that they and kubectl add.
	bookkeeping = regexp.MustCompile(`^(deployment|batch|pv|volume|volume\.beta)\.kubernetes\.io/|` +
		`^(kubernetes\.io/metadata\.name|kubectl\.kubernetes\.io/restartedAt|controller-uid|job-name|` +
		`deprecated\.daemonset\.template\.generation)$`)
)

func isServersOwn(path fields.Path) bool {
	if path[len(path)-1].FieldName == nil {
		path = path[:len(path)-1]
	}
	switch name := fields.Name(path, -1); fields.Name(path, -2) {
	case "labels", "annotations", "matchLabels":
		return bookkeeping.MatchString(name)
	default:
		return slices.Contains(defaulted, name) && !slices.Contains(settings, fields.Name(path, 0))
	}
}
