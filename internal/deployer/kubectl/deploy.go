package kubectl

import (
	"context"
	"errors"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/cli-runtime/pkg/resource"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	kubectldelete "k8s.io/kubectl/pkg/cmd/delete"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/admission"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// Deploy runs kubectl's own apply on each object.
func (a apply) Deploy(ctx context.Context, d deployer.Deploy) {
	if a.Name == "" {
		a.Plain.Deploy(ctx, d)
		return
	}
	u := d.Unit
	options := Options{Manager: u.FieldManager, ServerSide: u.ServerSide, Strict: true}
	d.Each(inOrder(d), func(item *deployer.Item) {
		if u.EnforceNamespace && item.Ref.Namespace != "" && item.Ref.Namespace != u.Namespace {
			d.Settle(item, message.OutsideNamespace.With(message.Evidence{Namespace: u.Namespace}))
			return
		}
		d.Done(item, Apply(d, item, options))
	})
}

// inOrder keeps kubectl's own order within a folder or a kustomization. Between folders the order is not known, so a
// Namespace or a CRD goes first if another folder has used it by then. One that is new goes first in any case:
// a deploy that has it too late succeeds the second time, and a rule reports the first.
func inOrder(d deployer.Deploy) []*deployer.Item {
	usedIn, isLate := map[kube.Key]sets.Set[string]{}, map[*deployer.Item]bool{}
	isMissed := sets.New[kube.Key]()
	for _, item := range d.Items {
		folder := item.Folder()
		topic := item.Ref.Key()
		if defined := kube.Defined(item.Manifest); len(defined) > 0 {
			topic = admission.Definition(defined[0].GroupKind())
		}
		if users := usedIn[topic]; len(users) > 0 {
			isLate[item] = len(users) > 1 || !users.Has(folder) || isMissed.Has(topic) || d.Live(item) == nil
		}
		definition := admission.Definition(item.Ref.GroupKind())
		if !d.Serves(item) {
			isMissed.Insert(definition)
		}
		for _, used := range []kube.Key{kube.NamespaceKey(item.Ref.Namespace), definition} {
			usedIn[used] = usedIn[used].Union(sets.New(folder))
		}
	}
	return deployer.FoundationsFirst(d.Items, func(item *deployer.Item) bool { return !isLate[item] })
}

// Options are the flags of `kubectl apply`. There is none for --force-conflicts, since the recorder forces.
type Options struct {
	Manager    string
	ServerSide bool
	// Strict has the server refuse unknown fields. Force deletes and creates an object that cannot be patched.
	Strict, Force bool
}

// Apply runs `kubectl apply` on one item.
//
// kubectl would ask the server's OpenAPI how to patch a built-in kind. Here it takes that from the Go types,
// from which the OpenAPI is generated.
func Apply(d deployer.Deploy, item *deployer.Item, options Options) error {
	if err := item.DecodeMetadata(); err != nil {
		return err
	}
	_, err := run(d, item, item.Body, options, cmdutil.DryRunNone)
	return err
}

// Preview gives what an apply of the body would make of the item's object. It is nil if that fails.
func Preview(
	d deployer.Deploy, item *deployer.Item, body *unstructured.Unstructured, options Options,
) *unstructured.Unstructured {
	result, err := run(d, item, body, options, cmdutil.DryRunServer)
	if err != nil {
		return nil
	}
	return result
}

func run(
	d deployer.Deploy, item *deployer.Item, body *unstructured.Unstructured,
	options Options, dryRun cmdutil.DryRunStrategy,
) (*unstructured.Unstructured, error) {
	content := deployer.ShallowCopy(body)
	if !options.ServerSide { // a create prunes the nulls in place
		content = body.DeepCopy()
	}
	command := &kubectlapply.ApplyOptions{
		FieldManager: options.Manager, ServerSideApply: options.ServerSide, Overwrite: true, DryRunStrategy: dryRun,
		DeleteOptions: &kubectldelete.DeleteOptions{
			ForceDeletion: options.Force, CascadingStrategy: metav1.DeletePropagationBackground, GracePeriod: -1,
		},
		IOStreams:  genericiooptions.IOStreams{Out: io.Discard, ErrOut: io.Discard},
		Recorder:   genericclioptions.NoopRecorder{},
		PrintFlags: &genericclioptions.PrintFlags{OutputFormat: new("")},
		ToPrinter: func(string) (printers.ResourcePrinter, error) {
			return printers.NewDiscardingPrinter(), nil
		},
		VisitedUids: sets.New[types.UID](), VisitedNamespaces: sets.New[string](),
	}
	if options.Strict {
		command.ValidationDirective = metav1.FieldValidationStrict
	}
	if err := command.Validate(); err != nil {
		return nil, err
	}
	info := d.Info(item, item.Ref, content)
	command.SetObjects([]*resource.Info{info})
	err := command.Run()
	result, _ := info.Object.(*unstructured.Unstructured)
	return result, withoutObjects(err)
}

// withoutObjects cuts an error down to its cause. Before that, kubectl quotes the manifest and the live object.
func withoutObjects(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if start := strings.LastIndex(text, "\nfor: "); start >= 0 {
		return errors.New(text[start+len("\nfor: "):])
	}
	return err
}
