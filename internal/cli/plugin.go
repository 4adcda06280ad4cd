package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
)

// asPlugin makes the program behave as kubectl's plugins do, if its name is one's. It gives the arguments to run with.
// A name that ends in a command's, as kubectl-owners does, stands for that command.
func (a *app) asPlugin(root *cobra.Command, program string, arguments []string) []string {
	name, isPlugin := strings.CutPrefix(filepath.Base(program), "kubectl-")
	if !isPlugin {
		return arguments
	}
	a.overrides = &clientcmd.ConfigOverrides{}
	words := strings.Split(name, "-")
	last := words[len(words)-1]
	if slices.ContainsFunc(root.Commands(), func(command *cobra.Command) bool { return command.Name() == last }) {
		arguments, words = append([]string{last}, arguments...), words[:len(words)-1]
	}
	called := strings.ReplaceAll(strings.Join(append([]string{"kubectl"}, words...), " "), "_", "-")
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: called}
	for _, command := range append(root.Commands(), root) {
		command.Example = strings.ReplaceAll(command.Example, "  "+root.Name()+" ", "  "+called+" ")
		if command.Flags().Lookup("context") != nil {
			addKubectlFlags(command.Flags(), a.overrides)
		}
		if output, format := command.Flags().Lookup("output"), command.Flags().Lookup("format"); format != nil {
			output.Value = either{format.Value, output.Value}
			output.Usage = "a format, as for kubectl, or else a file to " +
				strings.Replace(output.Usage, " to this file", " to", 1)
		}
	}
	return arguments
}

// addKubectlFlags leaves a name that the command has already to the command.
func addKubectlFlags(set *pflag.FlagSet, overrides *clientcmd.ConfigOverrides) {
	usual, names := pflag.NewFlagSet("", pflag.ContinueOnError), clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(overrides, usual, names)
	if mode := set.Lookup(clientcmd.FlagClusterName); mode != nil {
		mode.Value = either{mode.Value, usual.Lookup(mode.Name).Value}
		mode.Usage += "; or the name of a cluster in the kubeconfig"
	}
	set.AddFlagSet(usual)
}

// either is a flag that kubectl and we both have. A word from our list is ours, and any other goes to the second.
type either struct {
	pflag.Value
	otherwise pflag.Value
}

// kubectlFormats would be taken for the names of files.
var kubectlFormats = []string{"yaml", "kyaml", "wide", "name", "jsonpath", "go-template", "custom-columns"}

func (e either) Set(text string) error {
	err := e.Value.Set(text)
	if word, _, _ := strings.Cut(text, "="); err == nil || slices.Contains(kubectlFormats, word) {
		return err
	}
	return e.otherwise.Set(text)
}
