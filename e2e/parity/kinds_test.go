package parity

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// variant is the choices that make one version of a manifest. Each has a name, so that the next version can keep it.
type variant struct {
	random  *rand.Rand
	choices map[string]int
	// earlier is the version that this one is an edit of, or nil.
	earlier *variant
}

func newVariant(random *rand.Rand, earlier *variant) *variant {
	return &variant{random: random, choices: map[string]int{}, earlier: earlier}
}

// pick draws from few options, so that writers often agree as well as disagree. An edit keeps most earlier choices.
func (v *variant) pick(name string, options ...string) string {
	if _, isMade := v.choices[name]; !isMade {
		v.choices[name] = v.random.IntN(len(options))
		if v.earlier != nil && v.random.IntN(100) < 65 {
			v.choices[name] = v.earlier.choices[name]
		}
	}
	return options[v.choices[name]]
}

// maybe gives "KEY: VALUE" with one of the values, or nothing.
func (v *variant) maybe(key string, values ...string) string {
	if value := v.pick(key, append([]string{""}, values...)...); value != "" {
		return key + ": " + value
	}
	return ""
}

// join, mapping and list write YAML's flow style, and leave out what is empty.
func join(parts ...string) string {
	return strings.Join(seq.Where(parts, func(part string) bool { return part != "" }), ", ")
}

func mapping(parts ...string) string { return "{" + join(parts...) + "}" }

func list(parts ...string) string { return "[" + join(parts...) + "]" }

// kind is what the generator knows of one sort of object. Its texts are YAML for the fields beside the metadata.
type kind struct {
	apiVersion, kind, name string
	isClusterScoped        bool
	body                   func(v *variant) string
	// edits are what a person or another tool may set on the live object.
	edits []string
	// immutable, laid over the body, makes a valid object that no existing one can be changed into.
	immutable string
	// invalid are what no object of the kind may have, or what only some deployers let the server drop.
	invalid []string
}

func containersOf(text string) string {
	return "spec: {template: {spec: {containers: [" + text + "]}}}"
}

var workloadEdits = []string{
	containersOf("{name: app, image: 'app:hotfix'}"),
	containersOf("{name: app, image: 'app:2'}"),
	containersOf("{name: app, env: [{name: LEVEL, value: trace}, {name: DEBUG, value: 'true'}]}"),
	containersOf("{name: app, resources: {limits: {cpu: 900m}}}"),
	containersOf("{name: debug, image: 'debug:1'}"),
	"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: '2026-01-01T00:00:00Z'}}}}",
	"spec: {minReadySeconds: 30}",
	"spec: {replicas: 3}",
}

func workloadSpec(v *variant, more ...string) string {
	mount, volume := "", ""
	if name := v.pick("volume", "", "cache", "scratch"); name != "" {
		mount = "volumeMounts: [{name: " + name + ", mountPath: /tmp}]"
		volume = "volumes: [{name: " + name + ", emptyDir: {}}]"
	}
	app := mapping(
		"name: app",
		"image: "+v.pick("image", "'app:1'", "'app:2'", "'app:3'"),
		v.maybe("args", "[run]", "[run, --fast]"),
		v.maybe("env",
			"[{name: LEVEL, value: info}]",
			"[{name: LEVEL, value: debug}, {name: ZONE, value: a}]",
			"[{name: ZONE, value: a}, {name: LEVEL, value: info}]"),
		v.maybe("ports", "[{containerPort: 80}]", "[{containerPort: 80, name: http}, {containerPort: 9090}]"),
		v.maybe("resources", "{limits: {cpu: 500m}}", "{limits: {cpu: 0.5, memory: 1024Mi}}", "{}"),
		v.maybe("readinessProbe", "{httpGet: {port: 80}}", "{httpGet: {port: 80, path: /up}, initialDelaySeconds: 0}"),
		mount,
	)
	containers := list(app, v.pick("sidecar", "", "{name: proxy, image: 'proxy:1'}"))
	pod := mapping("containers: "+containers, volume, v.maybe("nodeSelector", "{zone: a}", "{zone: b, disk: ssd}"))
	return "spec: " + mapping(
		v.maybe("replicas", "2", "3"),
		v.maybe("minReadySeconds", "5"),
		"selector: {matchLabels: {app: web}}",
		"template: {metadata: {labels: {app: web}}, spec: "+pod+"}",
		join(more...),
	)
}

// podSpec says what the admission plugin ServiceAccount would fill in. The stand-in for a cluster lacks that plugin.
func podSpec(container string, more ...string) string {
	return "spec: " + mapping(
		"serviceAccountName: default, automountServiceAccountToken: false, restartPolicy: Never",
		"containers: [{name: app, "+container+"}]",
		join(more...),
	)
}

func jobTemplate(image string) string {
	return "template: {spec: {restartPolicy: Never, containers: [{name: app, image: " + image + "}]}}"
}

func rules(v *variant) string {
	return "rules: " + list(
		"{apiGroups: [''], resources: [pods], verbs: "+v.pick("verbs", "[get]", "[get, list]")+"}",
		v.pick("rule", "", "{apiGroups: [apps], resources: [deployments], verbs: [get]}"),
	)
}

const (
	rbacVersion = "rbac.authorization.k8s.io/v1"
	ruleEdit    = "rules: [{apiGroups: [''], resources: [services], verbs: [get]}]"
)

var (
	configMapKind = kind{
		apiVersion: "v1", kind: "ConfigMap", name: "settings",
		body: func(v *variant) string {
			return "data: " + mapping(
				v.maybe("a", "one", "two"),
				v.maybe("b", "one", "''"),
				v.maybe("c.yaml", `"x: 1\n"`),
			)
		},
		edits:   []string{"data: {a: edited}", "data: {a: two}", "data: {added: edited}"},
		invalid: []string{"data: {'bad key': x}", "data: {a: 1}"},
	}
	secretKind = kind{
		apiVersion: "v1", kind: "Secret", name: "login",
		body: func(v *variant) string {
			return join(
				v.maybe("data", "{token: czNjcjN0LW9uZQ==}", "{token: czNjcjN0LXR3bw==, key: czNjcjN0LWtleQ==}"),
				v.maybe("stringData", "{password: s3cr3t-old}", "{password: s3cr3t-new}", "{token: s3cr3t-one}"),
			)
		},
		edits:     []string{"data: {token: czNjcjN0LXJvdGF0ZWQ=}", "stringData: {password: s3cr3t-rotated}"},
		immutable: "type: example.com/key",
		invalid:   []string{"type: kubernetes.io/tls"},
	}
	deploymentKind = kind{
		apiVersion: "apps/v1", kind: "Deployment", name: "web",
		body: func(v *variant) string {
			const surge = "strategy: {rollingUpdate: {maxSurge: 1}}"
			return workloadSpec(v, v.pick("strategy", "", "", "", surge, surge, "strategy: {type: Recreate}"))
		},
		edits:     workloadEdits,
		immutable: "spec: {selector: {matchLabels: {app: www}}, template: {metadata: {labels: {app: www}}}}",
		invalid:   []string{"spec: {replicas: -1}", "spec: {colour: red}", "spec: {replicas: two}"},
	}
	statefulSetKind = kind{
		apiVersion: "apps/v1", kind: "StatefulSet", name: "db",
		body: func(v *variant) string {
			return workloadSpec(v, "serviceName: db", `volumeClaimTemplates: [{metadata: {name: data},
				spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
		},
		edits:     workloadEdits,
		immutable: "spec: {serviceName: other}",
		invalid:   []string{"spec: {updateStrategy: {type: Sometimes}}"},
	}
	serviceKind = kind{
		apiVersion: "v1", kind: "Service", name: "front",
		body: func(v *variant) string {
			serviceType := v.pick("type", "", "type: NodePort", "type: NodePort")
			nodePort := v.maybe("nodePort", "$PORT1", "$PORT2")
			if serviceType == "" {
				nodePort = ""
			}
			http := mapping("name: http, port: 80", v.maybe("targetPort", "8080", "http"), nodePort)
			ports := list(http, v.pick("metrics", "", "{name: metrics, port: 9090}"))
			selector := v.maybe("selector", "{app: web}", "{app: web, v: b}")
			return "spec: " + mapping(serviceType, "ports: "+ports, selector)
		},
		edits: []string{
			"spec: {selector: {app: web, hash: abc}}",
			"spec: {ports: [{name: debug, port: 6060}]}",
			"spec: {sessionAffinity: ClientIP}",
		},
		immutable: "spec: {type: ClusterIP, clusterIP: None, ports: [{name: http, port: 80}]}",
		invalid:   []string{"spec: {ports: [{name: http, port: 70000}]}"},
	}
	jobKind = kind{
		apiVersion: "batch/v1", kind: "Job", name: "import",
		body: func(v *variant) string {
			return "spec: " + mapping(jobTemplate("'job:1'"), v.maybe("ttlSecondsAfterFinished", "60", "600"))
		},
		edits:     []string{"spec: {ttlSecondsAfterFinished: 5}"},
		immutable: "spec: {" + jobTemplate("'job:2'") + "}",
		invalid:   []string{"spec: {template: {spec: {restartPolicy: Always}}}"},
	}
	podKind = kind{
		apiVersion: "v1", kind: "Pod", name: "shell",
		body:      func(v *variant) string { return podSpec("image: " + v.pick("image", "'shell:1'", "'shell:2'")) },
		edits:     []string{"spec: {containers: [{name: app, image: 'shell:hotfix'}]}"},
		immutable: "spec: {hostname: other}",
		invalid:   []string{"spec: {dnsPolicy: Sometimes}"},
	}
	claimKind = kind{
		apiVersion: "v1", kind: "PersistentVolumeClaim", name: "data",
		body: func(*variant) string {
			return "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
		},
		immutable: "spec: {accessModes: [ReadWriteMany]}",
		invalid:   []string{"spec: {volumeMode: Tape}"},
	}
	accountKind = kind{
		apiVersion: "v1", kind: "ServiceAccount", name: "runner",
		body: func(v *variant) string {
			return join(
				v.maybe("automountServiceAccountToken", "false", "true"),
				v.maybe("imagePullSecrets", "[{name: a}]", "[{name: a}, {name: b}]"),
			)
		},
		edits: []string{"imagePullSecrets: [{name: injected}]", "secrets: [{name: injected}]"},
	}
	roleKind = kind{
		apiVersion: rbacVersion, kind: "Role", name: "reader", body: rules,
		edits:   []string{ruleEdit},
		invalid: []string{"rules: [{apiGroups: [''], resources: [pods]}]", "colour: red"},
	}
	clusterRoleKind = kind{
		apiVersion: rbacVersion, kind: "ClusterRole", name: "$NS-reader", isClusterScoped: true, body: rules,
		edits: []string{ruleEdit},
	}
	bindingKind = kind{
		apiVersion: rbacVersion, kind: "RoleBinding", name: "readers",
		body: func(v *variant) string {
			subjects := list(
				"{kind: ServiceAccount, name: runner, namespace: $NS}",
				v.pick("group", "", "{kind: Group, name: dev}", "{kind: Group, name: ops}"),
			)
			const role = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}"
			return join(role, "subjects: "+subjects)
		},
		edits:     []string{"subjects: [{kind: User, name: oncall}]"},
		immutable: "roleRef: {name: edit}",
	}
	namespaceKind = kind{
		apiVersion: "v1", kind: "Namespace", name: "$NS-extra", isClusterScoped: true,
		body: func(*variant) string { return "" },
	}
	widgetKind = kind{
		apiVersion: "$NS.example.com/v1", kind: "Widget", name: "gear",
		body: func(v *variant) string {
			return "spec: " + mapping(
				"class: small",
				v.maybe("size", "1", "2"),
				v.maybe("args", "[a]", "[a, b]"),
				v.maybe("tags", "[a]", "[a, b]", "[c, a]"),
				v.maybe("backends", "[{name: a, weight: 1}]", "[{name: a, weight: 2}, {name: b}]", "[{name: b}]"),
				v.maybe("options", "{a: {b: 1}}", "{a: {c: 2}, d: [1]}"),
			)
		},
		edits: []string{
			"spec: {size: 7}",
			"spec: {args: [edited]}",
			"spec: {tags: [a, edited]}",
			"spec: {backends: [{name: a, weight: 9}, {name: canary}]}",
			"spec: {options: {a: {edited: true}}}",
		},
		immutable: "spec: {class: large}",
		invalid:   []string{"spec: {size: 1000}", "spec: {colour: red}", "spec: {tags: [a, a]}"},
	}
	// Its versions differ only in what no Widget uses. The server's handler for a kind learns of a changed CRD some
	// milliseconds late, so an object that depends on a change in the same deploy is a race.
	crdKind = kind{
		apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name: "widgets.$NS.example.com",
		isClusterScoped: true,
		body: func(v *variant) string {
			return widgetDefinition("x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]",
				v.maybe("note", "{type: string}", "{type: string, maxLength: 20}"), v.maybe("spare", "{type: boolean}"))
		},
	}
)

// plainKinds need no other object.
var plainKinds = []kind{
	configMapKind, secretKind, deploymentKind, deploymentKind, statefulSetKind, serviceKind, jobKind, podKind,
	claimKind, accountKind, roleKind, clusterRoleKind, bindingKind,
}

// widgetDefinition has an atomic list, a set, and a list of backends whose type is given.
func widgetDefinition(backendsType string, moreProperties ...string) string {
	return fmt.Sprintf(`spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
			schema: {openAPIV3Schema: {type: object, properties: {
				status: {type: object, properties: {phase: {type: string}}},
				spec: {type: object, properties: %s}}}}}]}`,
		mapping(
			"class: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}",
			"size: {type: integer, maximum: 100, default: 1}",
			"args: {type: array, items: {type: string}}",
			"tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}",
			"backends: {type: array, "+backendsType+", items: {type: object, required: [name], "+
				"properties: {name: {type: string}, weight: {type: integer}}}}",
			"options: {type: object, x-kubernetes-preserve-unknown-fields: true}",
			join(moreProperties...),
		))
}
