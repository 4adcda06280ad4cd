package embedded

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	extensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	mutatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	validatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	controlplaneadmission "k8s.io/kubernetes/pkg/controlplane/apiserver/admission"
	kubeoptions "k8s.io/kubernetes/pkg/kubeapiserver/options"

	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
)

// gatekeeper is the server's admission control, which can be replaced while it runs. It is a sandbox.Admission.
type gatekeeper struct {
	config  *app.Config
	serving context.Context
	older   olderCluster
	// enforced is nil until the first Enforce.
	enforced atomic.Pointer[chain]
}

// longestRequest is how long plugins that were replaced go on running.
const longestRequest = 2 * time.Second

type chain struct {
	plugins admission.Interface
	// rights is nil unless a deploy runs as a service account.
	rights authorizer.Authorizer
	stop   context.CancelFunc
}

func newGatekeeper(serving context.Context, config *app.Config, older olderCluster) *gatekeeper {
	g := &gatekeeper{config: config, serving: serving, older: older}
	lifted := config.KubeAPIs.ControlPlane.Generic.AdmissionControl
	control := route(func(request admission.Attributes) (admission.Interface, admission.Attributes) {
		isExempt := slices.Contains([]string{user.APIServerUser, loaderUser}, request.GetUserInfo().GetName())
		if current := g.enforced.Load(); current != nil && !isExempt {
			return current.plugins, request
		}
		return lifted, request
	})
	rights := g.authorizer(config.KubeAPIs.ControlPlane.Generic.Authorization.Authorizer)
	for _, generic := range genericConfigs(config) {
		generic.AdmissionControl = control
		generic.Authorization.Authorizer = rights
	}
	return g
}

// Enforce starts the plugins afresh, with caches of their own.
// Running plugins would learn of the stored rules only after some time.
func (g *gatekeeper) Enforce(ctx context.Context, without []string) error {
	running, stop := context.WithCancel(g.serving)
	plugins, caches, err := g.newPlugins(running, without)
	next := &chain{plugins: plugins, stop: stop}
	if err == nil && !slices.Contains(without, sandbox.RightsPlugin) {
		next.rights = newRights(caches)
	}
	if err == nil {
		caches.Start(running.Done())
		err = caches.WaitForCacheSyncWithContext(ctx).Err
	}
	if err != nil {
		stop()
		return err
	}
	// A request that is under way may still need the quota plugin's workers.
	if previous := g.enforced.Swap(next); previous != nil {
		time.AfterFunc(longestRequest, previous.stop)
	}
	return nil
}

// newPlugins builds the default admission chain, without webhooks, as AdmissionOptions.ApplyTo does:
// https://github.com/kubernetes/apiserver/blob/v0.37.2/pkg/server/options/admission.go
func (g *gatekeeper) newPlugins(
	running context.Context, without []string,
) (admission.Interface, informers.SharedInformerFactory, error) {
	plane := g.config.KubeAPIs.ControlPlane
	client, clientErr := kubernetes.NewForConfig(plane.Generic.LoopbackClientConfig)
	untyped, untypedErr := dynamic.NewForConfig(plane.Generic.LoopbackClientConfig)
	custom, customErr := extensions.NewForConfig(plane.Generic.LoopbackClientConfig)
	if err := errors.Join(clientErr, untypedErr, customErr); err != nil {
		return nil, nil, err
	}
	caches := informers.NewSharedInformerFactory(client, 0)
	own := controlplaneadmission.Config{
		LoopbackClientConfig: plane.Generic.LoopbackClientConfig,
		ExternalInformers:    caches,
		APIResourceConfig:    plane.APIResourceConfigSource,
	}
	initializers, err := own.New(plane.ProxyTransport, nil, nil, plane.Generic.TracerProvider)
	if err != nil {
		return nil, nil, err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	described := withSchemas{client, &schemaSource{client.Discovery(), running, plane.Generic.OpenAPIV3Config, custom}}
	genericInitializer := initializer.New(
		described, untyped, caches, plane.Generic.Authorization.Authorizer,
		utilfeature.DefaultFeatureGate, plane.Generic.EffectiveVersion, running.Done(), mapper,
	)
	initializers = slices.Insert(initializers, 0, admission.PluginInitializer(genericInitializer))

	off := kubeoptions.DefaultOffAdmissionPlugins().Insert(without...)
	off.Insert(mutatingwebhook.PluginName, validatingwebhook.PluginName)
	names := slices.DeleteFunc(slices.Clone(kubeoptions.AllOrderedPlugins), off.Has)
	defaults, _ := admission.ReadAdmissionConfiguration(names, "", nil) // with no file, it cannot fail
	plugins, err := g.config.Options.Admission.GenericAdmission.Plugins.NewFromPlugins(
		names, defaults, admission.PluginInitializers(initializers), admission.DecoratorFunc(adapt),
	)
	if g.older != 0 {
		plugins = admission.NewChainHandler(plugins, g.older)
	}
	return plugins, caches, err
}

// adapt wraps the plugins that would answer otherwise in a sandbox than in a cluster.
func adapt(plugin admission.Interface, name string) admission.Interface {
	return route(func(request admission.Attributes) (admission.Interface, admission.Attributes) {
		isPolicy := name == validating.PluginName || name == mutating.PluginName
		if isPolicy && request.GetUserInfo().GetName() == adminUser {
			return plugin, unprivileged{request}
		}
		return plugin, request
	})
}

// unprivileged hides the sandbox's administrator, whom many policies exempt.
type unprivileged struct{ admission.Attributes }

func (unprivileged) GetUserInfo() user.Info {
	return &user.DefaultInfo{Name: "ssa-preflight", Groups: []string{user.AllAuthenticated}}
}

// route is a plugin that hands each request to another, or with nil to none.
type route func(admission.Attributes) (admission.Interface, admission.Attributes)

func (route) Handles(admission.Operation) bool { return true }

func (r route) Admit(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) error {
	plugin, request := r(request)
	if mutator, mutates := plugin.(admission.MutationInterface); mutates && plugin.Handles(request.GetOperation()) {
		return mutator.Admit(ctx, request, objects)
	}
	return nil
}

func (r route) Validate(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) error {
	plugin, request := r(request)
	validator, validates := plugin.(admission.ValidationInterface)
	if validates && plugin.Handles(request.GetOperation()) {
		return validator.Validate(ctx, request, objects)
	}
	return nil
}
