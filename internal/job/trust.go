package job

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/discover"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// readBaseConfig returns the config whose gate settings count. A change must not set its own terms.
func (j *Job) readBaseConfig(base Base) *config.File {
	head := j.Config
	path, inside := InWorkingDir(j.request.configPath())
	isWorkflowsOwn := !inside || j.request.NoConfig
	if isWorkflowsOwn || base.ConfigDir == "" {
		if !isWorkflowsOwn && head.Version != 0 {
			j.Remarks = append(j.Remarks, message.BaseConfigAbsent.Reason())
		}
		if base.Dir != "" {
			j.BaseConfig, j.SameConfig = head, true
		}
		return head
	}
	before, err := config.Load(base.ConfigDir, path, false, ConfigNames)
	if err != nil {
		j.Notes = append(j.Notes, message.BaseConfigUnread.With(message.Evidence{Detail: err.Error()}))
		before = &config.File{}
	}
	j.BaseConfig = before
	j.SameConfig = err == nil && reflect.DeepEqual(before, head)
	if !slices.Equal(before.FailOn, head.FailOn) {
		j.Notes = append(j.Notes, message.GateFromBase.Reason())
	}
	return before
}

func (j *Job) baseSettings(target string) (settings config.Settings, isKnown bool) {
	before := j.BaseConfig.Target(target)
	return cmp.Or(before, &config.Target{}).Over(j.BaseConfig.Settings), before != nil
}

// trustedSettings takes the deployer and the manager from the base: under an owner's own name, nothing
// conflicts with it. Any other setting also changes the prediction and not the deploy, so it gets a remark.
func (j *Job) trustedSettings(target config.Target, settings, fromFlags config.Settings) config.Settings {
	before, isKnown := j.baseSettings(target.Name)
	head, trusted := fromFlags.Over(settings), fromFlags.Over(before)
	about := message.Evidence{Name: target.Name}

	// With nothing in the base to go by, a first config or a new target could never be checked.
	isNew := !isKnown && (j.BaseConfig.Version == 0 || len(j.BaseConfig.Targets) > 0)
	hasPrecedent := !isNew || discover.DeployerOf(before)+before.FieldManager != ""
	changesManager := discover.DeployerOf(head) != discover.DeployerOf(trusted) ||
		head.FieldManager != trusted.FieldManager
	if hasPrecedent && changesManager {
		j.Notes = append(j.Notes, message.ManagerFromBase.With(about))
		settings.Deployer, settings.FieldManager = before.Deployer, before.FieldManager
		settings.Application, settings.Kustomization = before.Application, before.Kustomization
		head = fromFlags.Over(settings)
	}

	dropsPath := !sets.New(head.Paths...).HasAll(trusted.Paths...)
	head.Paths, trusted.Paths = nil, nil
	movesCluster := isKnown && j.BaseConfig.Target(target.Name).Cluster != target.Cluster
	if dropsPath || movesCluster || !reflect.DeepEqual(head, trusted) {
		j.Remarks = append(j.Remarks, message.SettingsAltered.With(about))
	}
	return settings
}

func (j *Job) remarkOnDroppedTargets() {
	for _, before := range j.BaseConfig.Targets {
		if j.Config.Target(before.Name) == nil {
			j.Remarks = append(j.Remarks, message.TargetDropped.With(message.Evidence{Name: before.Name}))
		}
	}
}
