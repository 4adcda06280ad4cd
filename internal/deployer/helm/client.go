package helm

import (
	"errors"
	"io"
	"strings"
	"sync"

	helmkube "helm.sh/helm/v4/pkg/kube"
	kubefake "helm.sh/helm/v4/pkg/kube/fake"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// client is Helm's own client, called for one object at a time. That lets an action go on past a refusal, and lets
// objects that cannot affect each other be sent side by side.
type client struct {
	helmkube.Interface
	deploy deployer.Deploy

	lock  sync.Mutex
	stubs []stub
	ended sets.Set[*deployer.Item]
}

func newClient(d deployer.Deploy) *client {
	return &client{Interface: &helmkube.Client{}, deploy: d, ended: sets.New[*deployer.Item]()}
}

func (c *client) end(item *deployer.Item) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.ended.Insert(item)
}

func (c *client) hasEnded(item *deployer.Item) bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.ended.Has(item)
}

// each gives write a copy of each object, which the library may edit and which is then dropped.
func (c *client) each(objects helmkube.ResourceList, write func(*deployer.Item, helmkube.ResourceList) error) {
	infos := map[*deployer.Item]*resource.Info{}
	items := seq.Map(objects, func(info *resource.Info) *deployer.Item {
		item := c.stubOf(info).item
		infos[item] = info
		return item
	})
	c.deploy.Each(items, func(item *deployer.Item) {
		c.end(item)
		err := write(item, helmkube.ResourceList{copyOf(infos[item])})
		if problem := wordingOf(item, err); problem != nil {
			c.deploy.Settle(item, problem)
		} else {
			c.deploy.Done(item, err)
		}
	})
}

func copyOf(info *resource.Info) *resource.Info {
	copied := *info
	if content, isUnstructured := info.Object.(*unstructured.Unstructured); isUnstructured {
		copied.Object = deployer.ShallowCopy(content)
	}
	return &copied
}

// wordingOf explains those of the library's errors that mean more than they say. It is nil for any other.
func wordingOf(item *deployer.Item, err error) *message.Problem {
	switch {
	case err == nil:
	case apierrors.IsAlreadyExists(err) && isChartCRD(item): // which Helm passes over
		return message.CRDExists.Problem()
	case apierrors.IsAlreadyExists(err) && isHook(item.Object):
		return message.HookExists.Problem()
	case apierrors.IsAlreadyExists(err):
		return message.CreatedTwice.Problem()
	case strings.Contains(err.Error(), "forceConflicts enabled when serverSideApply disabled"):
		return message.ForceClientSide.Problem()
	}
	return nil
}

func (c *client) Create(
	objects helmkube.ResourceList, options ...helmkube.ClientCreateOption,
) (*helmkube.Result, error) {
	c.each(objects, func(_ *deployer.Item, object helmkube.ResourceList) error {
		_, err := c.Interface.Create(object, options...)
		return err
	})
	return &helmkube.Result{}, nil
}

// Update writes the targets, and then has the library prune the originals that are not among them.
func (c *client) Update(
	originals, targets helmkube.ResourceList, options ...helmkube.ClientUpdateOption,
) (*helmkube.Result, error) {
	_, err := c.Interface.Update(nil, nil, options...) // with no objects, it only checks the options
	if err != nil && strings.Contains(err.Error(), "force replace") {
		u := c.deploy.Unit
		c.deploy.Refuse(message.ReplaceServerSide.With(message.Evidence{Name: u.Release.Name, Namespace: u.Namespace}))
		options = append(options, helmkube.ClientUpdateOptionForceReplace(false))
	}
	earlier := map[kube.Key]helmkube.ResourceList{}
	for _, original := range originals {
		key := c.stubOf(original).item.Ref.Key()
		earlier[key] = append(earlier[key], original)
	}
	c.each(targets, func(item *deployer.Item, target helmkube.ResourceList) error {
		_, err := c.Interface.Update(seq.Map(earlier[item.Ref.Key()], copyOf), target, options...)
		return err
	})

	leaving := sets.New(c.deploy.Leaving...)
	pruned := originals.Filter(func(info *resource.Info) bool { return leaving.Has(c.stubOf(info).item) })
	c.each(pruned, func(_ *deployer.Item, original helmkube.ResourceList) error {
		_, err := c.Interface.Update(original, nil, options...)
		return err
	})
	return &helmkube.Result{}, nil
}

// Delete is called for hooks. One that is deleted before its run has not ended with that.
func (c *client) Delete(objects helmkube.ResourceList, policy metav1.DeletionPropagation) (*helmkube.Result, []error) {
	for _, info := range objects {
		if _, errs := c.Interface.Delete(helmkube.ResourceList{info}, policy); len(errs) > 0 {
			c.deploy.Done(c.stubOf(info).item, errors.Join(errs...))
		}
	}
	return &helmkube.Result{}, nil
}

func (c *client) IsReachable() error { return nil }

// GetWaiter does not wait: no controller runs, and the recorder waits for a CRD when an object needs it.
func (c *client) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) {
	return &kubefake.PrintingKubeWaiter{Out: io.Discard, LogOutput: io.Discard}, nil
}

// GetPodList has no Pods whose logs a hook could ask for.
func (c *client) GetPodList(string, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}

func (c *client) OutputContainerLogsForPodList(*corev1.PodList, string, func(_, _, _ string) io.Writer) error {
	return nil
}
