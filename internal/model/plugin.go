package model

import "errors"

// Plugin says that one of Argo CD's config management plugins does no more than run Kustomize or Helm.
// It is rendered so, and the plugin itself is never run.
type Plugin struct {
	Name      string           `yaml:"name"`
	Kustomize *KustomizePlugin `yaml:"kustomize"`
	Helm      *HelmPlugin      `yaml:"helm"`
}

// KustomizePlugin has the options of its `kustomize build`.
type KustomizePlugin struct {
	EnableHelm           bool `yaml:"enableHelm"`
	LoadRestrictionsNone bool `yaml:"loadRestrictionsNone"`
}

// HelmPlugin has the arguments of its `helm template`. Each text may use the plugin's $ARGOCD_ variables.
type HelmPlugin struct {
	Release     string   `yaml:"release"`
	Values      []string `yaml:"values"`
	Set         []string `yaml:"set"`
	SetString   []string `yaml:"setString"`
	IncludeCRDs bool     `yaml:"includeCrds"`
	SkipTests   bool     `yaml:"skipTests"`
}

// Validate refuses a declaration that does not say what the plugin is.
func (p Plugin) Validate() error {
	if p.Name == "" || (p.Kustomize == nil) == (p.Helm == nil) {
		return errors.New("it needs a name, and exactly one of kustomize and helm; " +
			"write `kustomize: {}` for no options")
	}
	return nil
}
