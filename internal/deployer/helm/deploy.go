package helm

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	helmkube "helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Settings are those of an install or an upgrade that a tool may set otherwise than its unit says.
type Settings struct {
	DisableHooks, ForceReplace, SkipCRDs bool
	// IsController is set for a tool that always takes fields over, and marks a stuck revision as failed to go on.
	IsController bool
	// Before, if set, runs first, with Helm's own client and the chart's crds/.
	Before func(client helmkube.Interface, crds helmkube.ResourceList)
}

// SettingsOf gives the unit's own.
func SettingsOf(u *model.Unit) Settings {
	return Settings{DisableHooks: u.Helm.NoHooks, ForceReplace: u.Helm.Replaces, SkipCRDs: u.Helm.SkipCRDs}
}

func (release) Deploy(ctx context.Context, d deployer.Deploy) { Deploy(ctx, d, SettingsOf(d.Unit)) }

// run is one install or upgrade.
type run struct {
	deployer.Deploy
	Settings
	client *client
	// status is that of the release's last revision.
	status releasecommon.Status
}

// Deploy runs Helm's own install or upgrade. Helm stops at its first error, so what it refuses is set aside,
// and it is run again.
func Deploy(ctx context.Context, d deployer.Deploy, settings Settings) {
	defer writeAs(d.Unit.FieldManager)()
	// Helm would return at once and go on writing. The recorder fails each request once the run has ended.
	ctx = context.WithoutCancel(ctx)
	r := &run{Deploy: d, Settings: settings, client: newClient(d), status: lastStatus(d.Unit)}
	r.ForceReplace = r.ForceReplace && !d.Unit.Drift // a replace would show all that others add as drift
	if r.IsController && r.status.IsPending() {
		r.status = releasecommon.StatusFailed
	}
	if r.Before != nil {
		r.Before(r.client, r.client.infosOf(seq.Where(d.Items, isChartCRD)))
	}
	r.checkRecord()

	err := r.act(ctx, d.Items, action.DryRunNone)
	if record := d.Unit.Release.Record; err != nil && r.status.IsPending() {
		d.Refuse(message.ReleaseUnfinished.With(message.Evidence{
			Name: r.name(), Namespace: d.Unit.Namespace, Other: record.Unfinished, Count: record.Revision,
		}))
		r.status = releasecommon.StatusFailed
		err = r.act(ctx, d.Items, action.DryRunNone)
	}
	if err != nil {
		err = r.act(ctx, r.withoutRefused(ctx), action.DryRunNone)
	}
	if err != nil {
		d.Abort(err)
		return
	}
	r.settleUnsent()
}

func isChartCRD(item *deployer.Item) bool { return item.Source.ChartCRD }

// name is that of `helm template` for a release whose name nothing tells.
func (r *run) name() string { return cmp.Or(r.Unit.Installed.Name, "release-name") }

// act runs Helm's action on a chart that renders to the items. The client has its own outcome for each object that
// it writes, so an error comes from Helm's checks before that.
func (r *run) act(ctx context.Context, items []*deployer.Item, dryRun action.DryRunStrategy) error {
	u := r.Unit
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.KubeClient, config.Capabilities = r.client, common.DefaultCapabilities
	records := driver.NewMemory()
	records.SetNamespace(u.Installed.Namespace)
	config.Releases = storage.Init(records)

	chart := r.client.chartOf(items)
	forcesConflicts := u.Force && (u.ServerSide || !r.IsController)
	// A scan compares an object that Helm would refuse to adopt, and a release that we cannot name may have any.
	adopts := u.Release.TakeOwnership || u.Drift || (r.IsController && !u.IsDeclared())
	if !u.Installed.Exists {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.DryRunStrategy = r.name(), u.Installed.Namespace, dryRun
		install.ServerSideApply = u.ServerSide
		install.ForceConflicts, install.ForceReplace = forcesConflicts, r.ForceReplace
		install.TakeOwnership, install.DisableHooks, install.SkipCRDs = adopts, r.DisableHooks, r.SkipCRDs
		_, err := install.RunWithContext(ctx, chart, nil)
		return err
	}

	for _, revision := range r.history(items, dryRun == action.DryRunNone) {
		if err := config.Releases.Create(revision); err != nil {
			return err
		}
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.DryRunStrategy = u.Installed.Namespace, dryRun
	upgrade.ServerSideApply = strconv.FormatBool(u.ServerSide)
	upgrade.ForceConflicts, upgrade.ForceReplace = forcesConflicts, r.ForceReplace
	upgrade.TakeOwnership, upgrade.DisableHooks = adopts, r.DisableHooks
	_, err := upgrade.RunWithContext(ctx, r.name(), chart, nil)
	return err
}

// withoutRefused has Helm check each item alone, ends those that it refuses, and gives the rest.
func (r *run) withoutRefused(ctx context.Context) []*deployer.Item {
	return seq.Where(r.Items, func(item *deployer.Item) bool {
		err := r.act(ctx, []*deployer.Item{item}, action.DryRunServer)
		switch {
		case err == nil:
		case strings.Contains(err.Error(), "invalid ownership metadata"):
			r.Settle(item, notAdoptable(r.Unit.Installed, r.Live(item)))
		case strings.Contains(err.Error(), "metadata.annotations of type string"):
			r.Settle(item, message.NestedAnnotation.Problem())
		default:
			r.Done(item, err)
		}
		return err == nil
	})
}

// notAdoptable words Helm's refusal of a live object that is not the release's own.
func notAdoptable(installed model.Installed, live *unstructured.Unstructured) *message.Problem {
	ours, theirs := installed.Namespace+"/"+installed.Name, releaseNamespace.On(live)+"/"+releaseName.On(live)
	if releaseName.On(live) != "" && theirs != ours {
		return message.NotAdoptable.With(message.Evidence{Owner: theirs, Name: ours})
	}
	return message.NotAdoptable.Problem()
}

// settleUnsent words why Helm has passed over the items that it has not asked the client to write.
func (r *run) settleUnsent() {
	phase := "install"
	if r.Unit.Installed.Exists {
		phase = "upgrade"
	}
	for _, item := range r.Items {
		switch {
		case r.client.hasEnded(item):
		case isChartCRD(item) && r.Unit.Installed.Exists && r.Before == nil:
			r.Settle(item, message.CRDsOnUpgrade.Problem())
		case isChartCRD(item):
			r.Settle(item, message.CRDsSkipped.Problem())
		case isHook(item.Object) && r.DisableHooks:
			r.Settle(item, message.HooksDisabled.Problem())
		case isHook(item.Object):
			r.Settle(item, message.HookOfOtherPhase.With(message.Evidence{Name: phase}))
		}
	}
}

// manager counts the deploys that use Helm's field manager, which is one variable for the whole process.
var manager = struct {
	*sync.Cond
	users    int
	previous string
}{Cond: sync.NewCond(&sync.Mutex{})}

// writeAs waits until Helm's client can write under the name, and gives the function that ends that.
func writeAs(name string) (release func()) {
	manager.L.Lock()
	defer manager.L.Unlock()
	for manager.users > 0 && helmkube.ManagedFieldsManager != name {
		manager.Wait()
	}
	if manager.users == 0 {
		manager.previous, helmkube.ManagedFieldsManager = helmkube.ManagedFieldsManager, name
	}
	manager.users++

	return func() {
		manager.L.Lock()
		defer manager.L.Unlock()
		manager.users--
		if manager.users == 0 {
			helmkube.ManagedFieldsManager = manager.previous
			manager.Broadcast()
		}
	}
}
