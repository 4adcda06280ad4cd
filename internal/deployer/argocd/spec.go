package argocd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
)

// Argo CD's own types cannot be imported. These have the settings that decide what is deployed.

type spec struct {
	Project     string      `json:"project,omitempty"`
	Destination destination `json:"destination"`
	Source      *appSource  `json:"source,omitempty"`
	Sources     []appSource `json:"sources,omitempty"`
	// SourceHydrator commits what a source renders to another branch, and syncs from there.
	SourceHydrator *struct {
		DrySource  appSource `json:"drySource"`
		SyncSource appSource `json:"syncSource"`
	} `json:"sourceHydrator,omitempty"`
	IgnoreDifferences []ignoreRule `json:"ignoreDifferences,omitempty"`
	SyncPolicy        syncPolicy   `json:"syncPolicy"`
	// These are no settings of an Application. Following adds Tracking from argocd-cm, and Earlier
	// where the commit may be synced before the Application has the settings that come with it.
	Tracking *tracking `json:"tracking,omitempty"`
	Earlier  *spec     `json:"earlier,omitempty"`
	// Forbidden, which following also adds, are the Application's live objects that its project keeps it from pruning.
	Forbidden []kube.Key `json:"forbidden,omitempty"`
}

type destination struct {
	Server    string `json:"server,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type syncPolicy struct {
	Automated *struct {
		Enabled    *bool `json:"enabled,omitempty"`
		SelfHeal   bool  `json:"selfHeal,omitempty"`
		Prune      bool  `json:"prune,omitempty"`
		AllowEmpty bool  `json:"allowEmpty,omitempty"`
	} `json:"automated,omitempty"`
	SyncOptions              []string `json:"syncOptions,omitempty"`
	ManagedNamespaceMetadata *struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"managedNamespaceMetadata,omitempty"`
}

func (s spec) has(option string) bool { return slices.Contains(s.SyncPolicy.SyncOptions, option) }

func (s spec) isAutomated() bool {
	automated := s.SyncPolicy.Automated
	return automated != nil && (automated.Enabled == nil || *automated.Enabled)
}

func (s spec) heals() bool { return s.isAutomated() && s.SyncPolicy.Automated.SelfHeal }

func (s spec) prunes() bool { return s.isAutomated() && s.SyncPolicy.Automated.Prune }

func (s spec) sources() []appSource {
	switch {
	case s.SourceHydrator != nil:
		return []appSource{s.SourceHydrator.DrySource}
	case len(s.Sources) == 0 && s.Source != nil:
		return []appSource{*s.Source}
	}
	return s.Sources
}

type appSource struct {
	RepoURL        string           `json:"repoURL,omitempty"`
	Path           string           `json:"path,omitempty"`
	Chart          string           `json:"chart,omitempty"`
	TargetRevision string           `json:"targetRevision,omitempty"`
	TagPrefix      string           `json:"tagPrefix,omitempty"`
	Ref            string           `json:"ref,omitempty"`
	Helm           *helmSource      `json:"helm,omitempty"`
	Kustomize      *kustomizeSource `json:"kustomize,omitempty"`
	Directory      *directorySource `json:"directory,omitempty"`
	Plugin         *struct {
		Name string      `json:"name,omitempty"`
		Env  []pluginEnv `json:"env,omitempty"`
		// Parameters only tell whether a change touches it.
		Parameters json.RawMessage `json:"parameters,omitempty"`
	} `json:"plugin,omitempty"`
}

// ifSet drops a block with no setting, which does not choose the source's type.
func ifSet[Block any](block *Block) *Block {
	if encoded, _ := json.Marshal(block); bytes.Equal(encoded, []byte("{}")) { // it was JSON before
		return nil
	}
	return block
}

type helmSource struct {
	ReleaseName             string          `json:"releaseName,omitempty"`
	Namespace               string          `json:"namespace,omitempty"`
	ValueFiles              []string        `json:"valueFiles,omitempty"`
	IgnoreMissingValueFiles bool            `json:"ignoreMissingValueFiles,omitempty"`
	Values                  string          `json:"values,omitempty"`
	ValuesObject            map[string]any  `json:"valuesObject,omitzero"`
	Parameters              []helmParameter `json:"parameters,omitempty"`
	FileParameters          []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters,omitempty"`
	Version              string `json:"version,omitempty"`
	SkipCRDs             bool   `json:"skipCrds,omitempty"`
	SkipTests            bool   `json:"skipTests,omitempty"`
	SkipSchemaValidation bool   `json:"skipSchemaValidation,omitempty"`
	capabilities
}

type helmParameter struct {
	Name        string `json:"name"`
	Value       string `json:"value"`
	ForceString bool   `json:"forceString,omitempty"`
}

type pluginEnv struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// capabilities replace the destination's.
type capabilities struct {
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
}

type kustomizeSource struct {
	NamePrefix string   `json:"namePrefix,omitempty"`
	NameSuffix string   `json:"nameSuffix,omitempty"`
	Namespace  string   `json:"namespace,omitempty"`
	Images     []string `json:"images,omitempty"`
	Replicas   []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas,omitempty"`
	CommonLabels              map[string]string `json:"commonLabels,omitempty"`
	ForceCommonLabels         bool              `json:"forceCommonLabels,omitempty"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates,omitempty"`
	CommonAnnotations         map[string]string `json:"commonAnnotations,omitempty"`
	ForceCommonAnnotations    bool              `json:"forceCommonAnnotations,omitempty"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst,omitempty"`
	Patches                   []types.Patch     `json:"patches,omitempty"`
	Components                []string          `json:"components,omitempty"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents,omitempty"`
	Version                   string            `json:"version,omitempty"`
	capabilities
}

type directorySource struct {
	Recurse bool                    `json:"recurse,omitempty"`
	Include string                  `json:"include,omitempty"`
	Exclude string                  `json:"exclude,omitempty"`
	Jsonnet *render.JsonnetSettings `json:"jsonnet,omitempty"`
}

// decode gives a value its type. The problem names a field, and no value.
func decode[Typed any](value any, what string) (typed Typed, problem *message.Problem) {
	encoded, _ := json.Marshal(value) // it was JSON before
	err := json.Unmarshal(encoded, &typed)
	if mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err); isMismatch && mismatch.Field != "" {
		return typed, invalid("%s.%s has the wrong type", what, mismatch.Field)
	} else if err != nil {
		return typed, invalid("%s has the wrong type", what)
	}
	return typed, nil
}

func invalid(format string, arguments ...any) *message.Problem {
	return message.InvalidApplication.With(message.Evidence{Detail: fmt.Sprintf(format, arguments...)})
}
