package cli

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/known"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
)

// flags are the values of every command's flags. Each command registers the groups that it uses.
type flags struct {
	job.Request

	// What to cover, where there are no manifests, and for which command.
	allNamespaces bool
	purpose       string

	timeout        time.Duration
	base, previous string
	format, output string

	// GitHub.
	github, suggestions                                  bool
	comment, issue, commentKey, statusContext, reportDir string
}

type checked struct {
	value  *string
	accept func(string) bool
	advice string
}

func (c checked) String() string { return *c.value }
func (c checked) Type() string   { return "string" }

func (c checked) Set(value string) error {
	if !c.accept(value) {
		return errors.New(c.advice)
	}
	*c.value = value
	return nil
}

func addChoice(command *cobra.Command, value *string, name, usage string, allowed ...string) {
	list, isAllowed := strings.Join(allowed, ", "), func(given string) bool { return slices.Contains(allowed, given) }
	command.Flags().Var(checked{value, isAllowed, "use one of " + list}, name, usage+": "+list)
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// addSwitch is a boolean that stays nil unless given, so that the config file's value can stand.
func addSwitch(command *cobra.Command, value **bool, name, usage string) {
	command.Flags().BoolFunc(name, usage, func(text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("use true or false")
		}
		*value = &on
		return nil
	})
}

func (f *flags) addConfig(command *cobra.Command) {
	command.Flags().StringVar(&f.Config, "config", "", "config file (default "+config.DefaultPath+" if it exists)")
}

func (f *flags) addScope(command *cobra.Command, verb string) {
	command.Flags().StringVarP(&f.Settings.Namespace, "namespace", "n", "",
		"namespace to "+verb+" (default the context's)")
	f.addAllNamespaces(command)
}

func (f *flags) addAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false,
		"cover every namespace, and the cluster scope")
}

func (f *flags) addSources(command *cobra.Command) {
	set, settings := command.Flags(), &f.Settings
	f.addConfig(command)
	set.StringArrayVar(&f.Targets, "target", nil,
		"run only this target of the config file; without targets there, name the run (repeatable)")
	set.StringVarP(&settings.Namespace, "namespace", "n", "",
		"namespace of objects that name none (default the context's)")
	addChoice(command, &settings.Deployer, "deployer",
		"tool that runs the real deploy (default inferred)", known.Names...)
	set.StringVar(&settings.FieldManager, "field-manager", "",
		"manager name of the real deploy; without --deployer, a plain server-side apply")
	addHelm(command, &settings.Helm)
	set.StringVar(&settings.Application, "application", "",
		"Argo CD Application: its file, or NAMESPACE/NAME for the live one")
	set.StringVar(&settings.Kustomization, "kustomization", "",
		"Flux Kustomization: its file, or NAMESPACE/NAME for the live one")
	set.StringArrayVar(&f.Substitute, "substitute", nil, "fill ${NAME} as Flux does, as NAME=VALUE (repeatable)")
	addSwitch(command, &settings.Follow, "follow", "also check what Flux's and Argo CD's objects deploy (default true)")
	set.StringVar(&f.Helmfile.File, "helmfile", "",
		"run helmfile on this file or folder, which can run commands, and check each release")
	set.StringVar(&f.Helmfile.Environment, "helmfile-environment", "", "environment of the helmfile")
	set.StringArrayVar(&f.OtherHelmfiles, "other-helmfile", nil,
		"helmfile that deploys to another cluster, as FILE or FILE:ENVIRONMENT, which is also that cluster's alias")
	set.StringVar(&f.HelmfileOutput, "helmfile-output", "",
		"run nothing, and read this output of helmfile build --embed-values")
	set.StringVar(&f.Atmos.Stack, "atmos", "",
		"run Atmos on this stack, which can run commands, and check each Helm and Kubernetes component")
	set.StringVar(&f.AtmosOutput, "atmos-output", "",
		"run nothing, and read this output of atmos describe stacks --format json")
	set.StringArrayVar(&settings.Units, "unit", nil,
		"check only the units whose name, or its end, matches this pattern; !PATTERN takes units out (repeatable)")
	set.StringArrayVar(&f.Sources, "source", nil,
		"read the source with this URL or Kind/namespace/name from a folder or a mirror, as FROM=TO (repeatable)")
	f.addFetching(command)
}

func (f *flags) addFetching(command *cobra.Command) {
	set := command.Flags()
	set.StringArrayVar(&f.AllowedHosts, "allow-host", nil,
		"fetch from this host although it is loopback, link-local, private or plain HTTP (repeatable)")
	set.StringArrayVar(&f.AllowedPaths, "allow-path", nil,
		"let the repository's files refer to this folder although it is outside the checkout (repeatable)")
	set.StringVar(&f.CacheDir, "cache-dir", "",
		"folder for fetched charts and sources (default ssa-preflight in the user's cache folder)")
	addSwitch(command, &f.Offline, "offline", "fetch nothing, and use only what the cache has")
}

func addHelm(command *cobra.Command, helm *config.Helm) {
	set := command.Flags()
	set.StringVar(&helm.Release, "release", "", "Helm release name (default the chart's name)")
	set.StringVar(&helm.Repo, "repo", "", "Helm repository that has the chart which the path names")
	set.StringVar(&helm.ChartVersion, "version", "",
		"version, or range, of a chart from a repository or a registry (default the latest)")
	set.StringArrayVarP(&helm.Values, "values", "f", nil, "Helm values file (repeatable)")
	set.StringArrayVar(&helm.Set, "set", nil, "Helm value, as key=value (repeatable)")
	set.StringArrayVar(&helm.SetString, "set-string", nil, "Helm value that stays text, as key=value (repeatable)")
	set.StringArrayVar(&helm.SetFile, "set-file", nil, "Helm value from a file, as key=FILE (repeatable)")
	set.StringArrayVar(&helm.SetJSON, "set-json", nil, "Helm value in JSON, as key=JSON or an object (repeatable)")
	set.StringArrayVar(&helm.SetLiteral, "set-literal", nil,
		"Helm value taken as it is, commas included, as key=value (repeatable)")
	addSwitch(command, &helm.ResetValues, "reset-values", "the upgrade drops the release's earlier values")
	addSwitch(command, &helm.ReuseValues, "reuse-values",
		"the upgrade keeps the release's values, and its old chart's defaults")
	addSwitch(command, &helm.ResetThenReuseValues, "reset-then-reuse-values",
		"the upgrade keeps the release's values, over the new chart's defaults")
	addSwitch(command, &helm.NoHooks, "no-hooks", "the deploy runs no Helm hooks")
	addSwitch(command, &helm.SkipCRDs, "skip-crds", "the deploy does not install the chart's crds/")
}

const noEffect = "it does not change what Helm applies, so leave it out"

// helmsOwn has advice on the flags that come along when a `helm upgrade` is pasted.
var helmsOwn = map[string]string{
	"install": noEffect, "wait": noEffect, "wait-for-jobs": noEffect, "atomic": noEffect,
	"rollback-on-failure": noEffect, "cleanup-on-fail": noEffect, "history-max": noEffect,
	"dependency-update": "missing dependencies are fetched in any case, so leave it out",
	"kube-context":      "here it is --context",
}

func (f *flags) addConnection(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.Credentials.Kubeconfig, "kubeconfig", "",
		"kubeconfig, as a path or as its content (default $KUBECONFIG, then ~/.kube/config)")
	set.StringVar(&f.Credentials.Context, "context", "", "kubeconfig context")
	set.StringVar(&f.Credentials.Token, "token", "", "bearer token for the cluster, in place of the kubeconfig's user")
	set.StringVar(&f.KindName, "kind-name", "",
		"use this existing kind cluster in place of the kubeconfig's; it is never deleted")
	set.IntVar(&f.Concurrency, "concurrency", kube.DefaultConcurrency, "most requests in flight")
	f.addTimeout(command)
}

func (f *flags) addConnections(command *cobra.Command) {
	f.addConnection(command)
	command.Flags().StringArrayVar(&f.ClusterContexts, "cluster-context", nil,
		"map a target's cluster alias to a context, as ALIAS=CONTEXT (repeatable)")
}

func (f *flags) addTimeout(command *cobra.Command) {
	command.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute,
		"time limit, after which the rest is unchecked; 0 for none")
}

func (f *flags) addSavedState(command *cobra.Command) {
	// To drop the first of two would pass for an empty cluster.
	isFirst := func(string) bool { return f.State == "" }
	once := checked{&f.State, isFirst, "it is given twice; join the files, with `---` between them"}
	command.Flags().Var(once, "state", "snapshot, or kubectl dump with managedFields, to load into the sandbox")
}

func (f *flags) addState(command *cobra.Command) {
	f.addSavedState(command)
	command.Flags().StringArrayVar(&f.Seeds, "seed", nil,
		"first apply manifests to the sandbox, as MANAGER=PATH (repeatable)")
}

func (f *flags) addMode(command *cobra.Command) {
	addChoice(command, &f.Mode, "cluster",
		"where dry runs go (default live if the identity may dry-run, else mirror; embedded with --state or --seed)",
		"live", "mirror", "embedded", "kind")
	command.Flags().DurationVar(&f.MaxStateAge, "max-state-age", 0, "refuse a snapshot older than this, such as 36h")
	command.Flags().StringVar(&f.KindImage, "kind-image", "",
		"node image for --cluster kind, and so its Kubernetes version")
}

func (f *flags) addShowValues(command *cobra.Command) {
	addChoice(command, &f.ShowValues, "show-values",
		"values to show (default all, or safe when posting to a public repository)", "all", "safe")
}

func (f *flags) addDeploy(command *cobra.Command) {
	f.addSources(command)
	f.addConnections(command)
	f.addState(command)
	f.addMode(command)
	set, settings := command.Flags(), &f.Settings
	set.StringArrayVar(&f.ClusterState, "cluster-state", nil,
		"map a target's cluster alias to a state file, as ALIAS=FILE (repeatable)")
	addChoice(command, (*string)(&settings.ServerSide), "server-side",
		"apply method of Helm, Atmos or Argo CD (default auto)", "auto", "true", "false")
	addSwitch(command, &settings.ForceConflicts, "force-conflicts",
		"preview a forced deploy: pass, and list each field taken")
	addSwitch(command, &settings.TakeOwnership, "take-ownership", "the deploy passes Helm's --take-ownership")
	addSwitch(command, &settings.CreateNamespace, "create-namespace",
		"the deployer creates the namespace if it is missing")
	f.addShowValues(command)
}

func (f *flags) addFormat(command *cobra.Command) {
	addChoice(command, &f.format, "format",
		"report format (default text, or as the name of --output suggests)", "text", "markdown", "json")
	command.Flags().StringVarP(&f.output, "output", "o", "", "write the report to this file")
}

func (f *flags) addReport(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.FailOn, "fail-on", "",
		"comma list of findings that fail the gate, or none (default blocks,overwrites,rejected,harm,unchecked,drift)")
	f.addFormat(command)
	set.BoolVar(&f.github, "github", false, "post to GitHub as the action does, with the token in $GITHUB_TOKEN")
	set.StringVar(&f.commentKey, "comment-key", "",
		"keeps this run's comment or issue apart from another's (default the targets' names)")
	set.StringVar(&f.statusContext, "status-context", "", "also set a commit status with this name")
	set.StringVar(&f.reportDir, "report-dir", ".ssa-preflight-report",
		"folder for the full reports when posting to GitHub")
}

func (f *flags) addComment(command *cobra.Command) {
	addChoice(command, &f.comment, "comment",
		"when to create a pull request comment (default auto: when something changes or is found)",
		"auto", "findings", "always", "never")
	command.Flags().BoolVar(&f.suggestions, "suggestions", true, "offer proven cedes as review suggestions")
}

func (f *flags) addHistory(command *cobra.Command) {
	command.Flags().StringVar(&f.previous, "previous", "", "JSON report of the last scan, to tell new drift from old")
	addChoice(command, &f.issue, "issue",
		"when to keep a GitHub issue for each target (default auto: on schedule, "+
			"and on workflow_dispatch of the default branch)",
		"auto", "always", "never")
}
