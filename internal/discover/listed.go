package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ssa-preflight/ssa-preflight/internal/deployer"
	"github.com/ssa-preflight/ssa-preflight/internal/discover/follow"
	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// Listing is the units that another program names. Only flags can ask for one.
type Listing struct {
	deployer.Lister
	// Output is a file with what the program printed. Without one, the program is run.
	Output string
	// Others are further deploys of the repository, each to the cluster whose alias is its key.
	Others map[string]deployer.Lister
}

func (l Listing) spelled() string { return strings.Join(seq.Map(l.Command(), escape.Shell), " ") }

// missingFile is helmfile's message for values or secrets that another repository keeps. It quotes only a path.
var missingFile = regexp.MustCompile(`file matching ("[\w./*-]+\.ya?ml(?:\.gotmpl)?") does not exist`)

// run runs the program and gives its output. The program's messages are dropped, since they may quote a secret.
// The program does not get the action's inputs or its token.
func (l Listing) run(ctx context.Context, folder string) (string, error) {
	words := l.Command()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir = folder
	command.Env = seq.Where(command.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "INPUT_") && !strings.HasPrefix(variable, "GITHUB_TOKEN=")
	})
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not installed here; run `%s` in an earlier step, and pass its output as --%s",
			words[0], l.spelled(), l.OutputFlag())
	} else if exit, isExit := errors.AsType[*exec.ExitError](err); isExit && missingFile.Match(exit.Stderr) {
		return "", fmt.Errorf("`%s` needs the file %s, which the checkout lacks; fetch it in an earlier step, "+
			"where it may stay encrypted", l.spelled(), missingFile.FindSubmatch(exit.Stderr)[1])
	} else if err != nil {
		return "", fmt.Errorf("`%s` failed (%w); run it yourself for its message, which may quote a secret",
			l.spelled(), err)
	}
	return string(output), nil
}

func (l Listing) list(ctx context.Context, repository *render.Repository) (listed []deployer.Standalone, err error) {
	var output string
	if l.Output == "" {
		output, err = l.run(ctx, repository.Dir)
	} else if output, err = yamledit.ReadFile(repository.Resolve(l.Output), yamledit.MaxFileSize); err != nil {
		err = fmt.Errorf("--%s: %w", l.OutputFlag(), err)
	}
	if err != nil {
		return nil, err
	} else if listed, err = l.List(repository, output); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(l.Output, "the output of `"+l.spelled()+"`"), err)
	}
	for _, alias := range slices.Sorted(maps.Keys(l.Others)) {
		more, err := Listing{Lister: l.Others[alias]}.list(ctx, repository)
		if err != nil {
			return nil, err
		}
		for _, each := range more {
			each.Cluster = cmp.Or(each.Cluster, alias)
			listed = append(listed, each)
		}
	}
	return listed, nil
}

// followListed makes a unit of each entry. An output that is a file has a base only if the base has that file too.
func (r *Search) followListed(ctx context.Context, root follow.Root) (specs []model.Spec, err error) {
	root.Listed, root.Whole = true, false
	if root.Standalone, err = r.Listing.list(ctx, root.Head); err != nil {
		return nil, err
	} else if len(root.Standalone) == 0 {
		return nil, fmt.Errorf("`%s` lists nothing that is deployed to Kubernetes; "+
			"check the file, and the environment or the stack", r.Listing.spelled())
	}
	if file := r.Listing.Output; root.Base != nil && file != "" {
		if _, err := os.Stat(root.Base.Resolve(file)); err != nil || !filepath.IsLocal(file) {
			root.Base = nil
			root.Note(message.NoBaseForOutput, message.Evidence{})
		}
	}
	if root.Base != nil {
		if root.StandaloneBefore, err = r.Listing.list(ctx, root.Base); err != nil {
			root.Base = nil
			root.Note(message.BaseUnread, message.Evidence{Err: err})
		}
	}
	// A context that the run is on already needs no mapping.
	own := r.Clusters.AddressOf(root.Cluster).Context()
	for _, all := range [][]deployer.Standalone{root.StandaloneBefore, root.Standalone} {
		for index, each := range all {
			r.Fetcher.SignIn(each.Logins) // the change's take the place of the base's
			if each.Cluster == own && !(aliases{r}).Mapped(each.Cluster) {
				all[index].Cluster = ""
			}
		}
	}
	isRetired := func(each deployer.Standalone) bool { return each.IsRetired }
	root.Retired = seq.Where(root.Standalone, isRetired)
	root.Standalone = slices.DeleteFunc(root.Standalone, isRetired)
	root.StandaloneBefore = slices.DeleteFunc(root.StandaloneBefore, isRetired)
	return r.following().Specs(ctx, root), nil
}
