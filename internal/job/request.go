// Package job resolves what a caller asks for, together with the config file and the base, into a run.
// The CLI's flags and the Go API's options both go through it.
package job

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/config"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/atmos"
	"github.com/ssa-preflight/ssa-preflight/internal/deployer/helmfile"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// Request is what a caller asks for. Its fields are the flags of the same names, and errors call them so.
type Request struct {
	// What to deploy.
	Settings   config.Settings
	Substitute []string
	Config     string
	// ConfigText, if set, is read in the place of the config file.
	ConfigText string
	Targets    []string
	// NoConfig reads no config file. Rules and Managers come after the file's.
	NoConfig bool
	Rules    []api.Rule
	Managers []api.Manager
	// Objects, if any, are what the path "-" holds, in place of standard input.
	Objects []model.Object

	// What to follow it to.
	OtherHelmfiles              []string
	Sources, AllowedHosts       []string
	AllowedPaths                []string
	CacheDir                    string
	Offline                     *bool
	Helmfile                    helmfile.Program
	Atmos                       atmos.Program
	HelmfileOutput, AtmosOutput string

	// Where to.
	Mode                          string
	Credentials                   cluster.Credentials
	ClusterContexts, ClusterState []string
	KindName, KindImage, State    string
	MaxStateAge                   time.Duration
	Seeds                         []string
	Concurrency                   int

	// How to judge it.
	FailOn, OnError, ShowValues string
	ChangedOnly                 bool
	// Edits is set when the result's edits will be made or suggested.
	Edits bool
}

// Host is what a run gets from the program around it.
type Host struct {
	Stdin io.Reader
	Guard *redact.Guard
	// Abort, if set, ends the program when a renderer takes too much memory.
	Abort func(error)
	// OnExit takes a step that must run when the program is done with the run.
	OnExit func(step func())
	// Status is told what is going on, and Progress how many objects are done.
	Status   func(activity string)
	Progress func(done, total int)

	StartEmbedded sandbox.Starter
	// LacksSandbox is set when StartEmbedded always fails.
	LacksSandbox bool
	// AnnounceKind is told the name of each kind cluster before it is made.
	AnnounceKind func(name string)
	// InAction is set inside the action's container.
	InAction bool
	// Overrides are kubectl's further flags. They are nil unless the program is its plugin.
	Overrides *clientcmd.ConfigOverrides

	// Workspace is the runner's folder. It is empty unless the run posts to GitHub.
	Workspace string
	// Token is the job's own, with which it may read its repository.
	Token string
	// Commit names the one that is checked out. It is asked only for a run that --unit narrows.
	Commit func() string
	// OwnFiles are those that the program reads or writes for itself, and that hold no manifests.
	OwnFiles []string
}

func (h Host) posts() bool { return h.Workspace != "" }

// pairs reads the values of a flag that takes NAME=VALUE.
func pairs(flag, form string, values []string) (parsed [][2]string, err error) {
	for index, text := range values {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" { // the text may be a credential, so the error counts in place of quoting
			return nil, fmt.Errorf("--%s number %d is not of the form %s", flag, index+1, form)
		}
		parsed = append(parsed, [2]string{name, value})
	}
	return parsed, nil
}

func pairMap(flag, form string, values []string) (map[string]string, error) {
	parsed, err := pairs(flag, form, values)
	byName := map[string]string{}
	for _, pair := range parsed {
		byName[pair[0]] = pair[1]
	}
	return byName, err
}

// splitValues reads `-f a.yaml,b.yaml` as Helm does, unless a file has that very name.
func splitValues(files []string) []string {
	return seq.Flat(files, func(file string) []string {
		if _, err := os.Stat(file); err == nil {
			return []string{file}
		}
		return strings.Split(file, ",")
	})
}
