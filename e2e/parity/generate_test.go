package parity

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// generator makes one case for one deployer. It avoids only what is a race in the real program, and says so there.
// Any edit of it changes the default cases, so Argo CD's answers must then be recorded again.
type generator struct {
	testCase
	deployer deployer
	random   *rand.Rand
	// isInstall is set for a case with no base.
	isInstall bool
	// omitsNamespace is set when the manifests leave their namespace to the deployer.
	omitsNamespace bool
	objects        []*subject
}

// subject is one object of the case. Its base or its head is nil where that revision does not have it.
type subject struct {
	kind
	base, head map[string]any
	// isInCRDsFolder is set for a CRD in a chart's crds/.
	isInCRDsFolder bool
	// isPlain is set for an object that nothing else in the case depends on, so that anything may happen to it.
	isPlain bool
}

// generate gives the txtar file of a seed. Each deployer has its own sequence.
func generate(d deployer, seed uint64) string {
	name := fnv.New64a()
	_, _ = name.Write([]byte(d.name))
	g := &generator{deployer: d, random: rand.New(rand.NewPCG(seed, name.Sum64()))}
	g.comment = fmt.Sprintf("Generated for %s from the seed %d.\n", d.name, seed)
	g.settings.Deployers = []string{d.name}
	g.isInstall = g.chance(15)

	g.addPlainObjects()
	if g.chance(30) {
		g.addCustomObjects()
	}
	hasSecondNamespace := g.chance(15)
	if hasSecondNamespace {
		g.addNamespace()
	}
	g.chooseSettings(hasSecondNamespace)
	g.addMarks()
	g.addHistory()
	g.addHooks()
	g.addRules()
	if g.chance(13) {
		g.addFault()
	}
	g.avoidNodePortRace()
	g.writeManifests()
	return g.String()
}

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func oneOf[Item any](g *generator, items ...Item) Item { return items[g.random.IntN(len(items))] }

// stub has an object's identity, and the given fields.
func (k kind) stub(body string) map[string]any {
	metadata := "name: " + k.name
	if !k.isClusterScoped {
		metadata += ", namespace: $NS"
	}
	identity := mapping("apiVersion: "+k.apiVersion, "kind: "+k.kind, "metadata: {"+metadata+"}")
	return overlay(fromYAML(identity), fromYAML(mapping(body)))
}

func (k kind) manifest(v *variant) map[string]any {
	metadata := mapping(
		v.maybe("labels", "{tier: front}", "{tier: back, example.com/team: shop}"),
		v.maybe("annotations", "{example.com/note: one}", "{example.com/note: two}"),
	)
	return k.stub(join(k.body(v), "metadata: "+metadata))
}

func (k kind) named(name string) kind {
	k.name = name
	return k
}

// add gives an object that the base has, unless there is none, and that the head most often edits.
func (g *generator) add(k kind) *subject {
	first := newVariant(g.random, nil)
	s := &subject{kind: k, base: k.manifest(first), head: k.manifest(first)}
	if g.chance(80) {
		s.head = k.manifest(newVariant(g.random, first))
	}
	if g.isInstall {
		s.base = nil
	}
	g.objects = append(g.objects, s)
	return s
}

// addNew gives an object that only the head has, with exactly the given fields.
func (g *generator) addNew(k kind, body string) *subject {
	s := &subject{kind: k, head: k.stub(body)}
	g.objects = append(g.objects, s)
	return s
}

func (g *generator) addPlainObjects() {
	// This object makes sure that the head differs from the base, and that neither is empty.
	version := g.addNew(configMapKind.named("version"), "data: {commit: head}")
	if !g.isInstall {
		version.base = version.stub("data: {commit: base}")
	}

	drawn := make([]kind, 3+g.random.IntN(4))
	for index := range drawn {
		drawn[index] = oneOf(g, plainKinds...)
	}
	for _, k := range seq.Unique(drawn, func(k kind) string { return k.kind }) {
		s := g.add(k)
		s.isPlain = true
		g.chooseFate(s)
	}
}

// chooseFate makes some objects new, removed or renamed.
func (g *generator) chooseFate(s *subject) {
	switch roll := g.random.IntN(100); {
	case g.isInstall:
	case roll < 12:
		s.base = nil
	case roll < 24:
		s.head = nil
	case roll < 32:
		// Argo CD prunes a wave before it applies it, and the others prune last. So a node port that both names ask for
		// is no race: it is free in time, or it is not.
		renamed := &subject{kind: s.named(s.name + "-v2"), head: s.head, isPlain: true}
		overlay(renamed.head, fromYAML("metadata: {name: "+renamed.name+"}"))
		s.head = nil
		g.objects = append(g.objects, renamed)
	}
}

// addCustomObjects adds a CRD, which is someone else's, the deploy's own or new, and Widgets.
func (g *generator) addCustomObjects() {
	addWidgets := func() {
		for _, name := range []string{"gear", "lever"}[:1+g.random.IntN(2)] {
			widget := g.add(widgetKind.named(name))
			widget.isPlain = true
			g.chooseFate(widget)
		}
	}
	if g.chance(35) {
		g.existing = append(g.existing, documentOf(crdKind.manifest(newVariant(g.random, nil))))
		addWidgets()
		if g.chance(25) { // its owner has since made the list atomic
			g.history = append(g.history, step{"platform", verbApply, crdKind.stub(
				widgetDefinition("x-kubernetes-list-type: atomic"),
			)})
		}
		return
	}

	crd := g.add(crdKind)
	crd.isInCRDsFolder = g.usesHelm() && g.chance(70)
	if g.chance(12) && !g.isInstall {
		// It goes with no Widget in Git. Argo CD would else delete the two at once, and fail if the CRD wins.
		crd.head = nil
		return
	}
	first := len(g.objects)
	addWidgets()
	isNew := g.chance(25)
	if isNew {
		crd.base = nil
	}
	// Helm cannot install a CRD from its templates together with an object of that kind, and the base must deploy.
	if isNew || (g.usesHelm() && !crd.isInCRDsFolder) {
		for _, widget := range g.objects[first:] {
			widget.base = nil
		}
	}
}

// addNamespace adds a second Namespace with an object in it. The two come and go together.
func (g *generator) addNamespace() {
	namespace := g.add(namespaceKind)
	tenant := g.add(configMapKind.named("tenant"))
	tenant.edit(func(manifest map[string]any) { overlay(manifest, fromYAML("metadata: {namespace: $NS-extra}")) })
	switch roll := g.random.IntN(100); {
	case roll < 45:
		namespace.base, tenant.base = nil, nil
	case roll < 65 && !g.isInstall:
		namespace.head, tenant.head = nil, nil
	}
	if g.chance(35) { // only kubectl minds the order
		last := len(g.objects) - 1
		g.objects[last-1], g.objects[last] = tenant, namespace
	}
}

// edit changes both of an object's manifests.
func (s *subject) edit(change func(manifest map[string]any)) {
	for _, manifest := range []map[string]any{s.base, s.head} {
		if manifest != nil {
			change(manifest)
		}
	}
}

func (g *generator) plainObjects() []*subject {
	return seq.Where(g.objects, func(s *subject) bool { return s.isPlain })
}

func (g *generator) writeManifests() {
	for _, s := range g.objects {
		s.edit(func(manifest map[string]any) {
			metadata := manifest["metadata"].(map[string]any)
			if g.omitsNamespace && metadata["namespace"] == "$NS" {
				delete(metadata, "namespace")
			}
		})
		g.base.add(s.base, s.isInCRDsFolder)
		g.head.add(s.head, s.isInCRDsFolder)
	}
}

func (r *revision) add(manifest map[string]any, isInCRDsFolder bool) {
	switch {
	case manifest == nil:
	case isInCRDsFolder:
		r.crds = append(r.crds, documentOf(manifest))
	default:
		r.manifests = append(r.manifests, documentOf(manifest))
	}
}

// documentOf has only the text, since a generated case is parsed again before it is run.
func documentOf(manifest map[string]any) document { return document{text: toYAML(manifest)} }

// The generator must give the same valid case for a seed each time, and must reach all that it is meant to mix.
func TestGenerator(t *testing.T) {
	wanted := []string{
		"kind: StatefulSet", "stringData", `nodePort: \$PORT`, "kind: Widget", "head-crds.yaml", "-v2", "verb: scale",
		"before.yaml", "hook-weight", "sync-wave", "kustomize.toolkit.fluxcd.io/ssa", "clientSideBase",
		"kind: LimitRange", "kind: ResourceQuota", "pod-security", "kind: ValidatingAdmissionPolicy",
	}
	for _, d := range deployers {
		for seed := range uint64(40) {
			text := generate(d, seed)
			if text != generate(d, seed) {
				t.Fatalf("%s gets two cases from the seed %d", d.name, seed)
			}
			if _, err := newTrial(0, d, "generated", text); err != nil {
				t.Fatalf("%s, seed %d: %v", d.name, seed, err)
			}
			wanted = slices.DeleteFunc(wanted, func(pattern string) bool {
				return regexp.MustCompile(pattern).MatchString(text)
			})
		}
	}
	if len(wanted) > 0 {
		t.Errorf("no generated case has %q", wanted)
	}
}
