package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster"
	"github.com/ssa-preflight/ssa-preflight/internal/command/owners"
	"github.com/ssa-preflight/ssa-preflight/internal/job"
	"github.com/ssa-preflight/ssa-preflight/internal/phrase"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// logInterval is how often a watch says how far it is, where nobody sees a line that redraws.
const logInterval = 10 * time.Second

func (a *app) ownersCommand() *cobra.Command {
	f, period, selector := &flags{}, time.Duration(0), ""
	command := &cobra.Command{
		Use:   "owners [KIND/NAME | KIND]",
		Short: "Show who owns each field of an object or a namespace, and with --watch who fights over them",
		Long: "With an object, show each field's owner beside it. With none, sum up the namespace by manager.\n" +
			"With --watch, report the fields that change hands again and again, and exit 1 if there are any.",
		Example: `  ssa-preflight owners deploy/web -n shop
  ssa-preflight owners -n shop
  ssa-preflight owners -n shop --watch 60s`,
		RunE: func(command *cobra.Command, arguments []string) error {
			if command.Flags().Changed("watch") && period < time.Second {
				return errors.New("--watch needs a time of a second or more, such as 60s")
			}
			result, err := a.owners(command.Context(), f, arguments, selector, period)
			if err != nil {
				return err
			}
			return a.writeReport(f, result)
		},
	}
	f.addConfig(command)
	f.addScope(command, "look at")
	f.addConnection(command)
	f.addShowValues(command)
	f.addFormat(command)
	command.Flags().DurationVarP(&period, "watch", "w", 0, "watch this long for fights, such as 60s")
	command.Flags().StringVarP(&selector, "selector", "l", "", "only the objects with these labels, as for kubectl")
	return command
}

// objectIn takes KIND, KIND/NAME or KIND NAME.
func objectIn(arguments []string) (kinds, name string, err error) {
	kinds, name, isNamed := strings.Cut(strings.Join(arguments, "/"), "/")
	if len(arguments) > 0 && (kinds == "" || (isNamed && name == "") || strings.Contains(name, "/")) {
		return "", "", fmt.Errorf("%q is not one KIND/NAME; write it as for kubectl, such as deploy/web, "+
			"and give the namespace with -n", strings.Join(arguments, " "))
	}
	return kinds, name, nil
}

func (a *app) owners(
	ctx context.Context, f *flags, arguments []string, selector string, period time.Duration,
) (*api.Result, error) {
	kinds, name, err := objectIn(arguments)
	if err != nil {
		return nil, err
	}
	if _, err := labels.Parse(selector); err != nil {
		return nil, fmt.Errorf("--selector: %w; write it as for kubectl, such as app=web", err)
	} else if selector != "" && name != "" {
		return nil, errors.New("a name is one object already; leave out the name or --selector")
	}
	j, err := job.ForCluster(f.Request, a.host(f))
	if err != nil {
		return nil, err
	}
	if f.timeout > 0 {
		f.timeout += period
	}
	ctx, done := a.limited(ctx, f)
	defer done()
	connection, err := cluster.Open(ctx, j.Clusters.Targets[""], j.Clusters.Options, &cluster.Slot{})
	if errors.Is(err, cluster.ErrNoKubeconfig) {
		return nil, errors.New("no kubeconfig, so there is no cluster to look at; pass --kubeconfig FILE")
	} else if err != nil {
		return nil, err
	} else if !connection.Reachable() {
		return nil, connection.Live.Failure.Err()
	}
	query := owners.Query{
		View: owners.View{
			Managers: j.Config.Managers, SafeValues: j.SafeValues, Now: j.Now, Context: connection.ContextName(),
		},
		Server: connection.Live, Kinds: kinds, Name: name, Selector: selector, Namespace: f.scope().On(connection),
	}
	a.progress.status("reading")
	if period == 0 {
		return query.Show(ctx)
	}
	log := rate.Sometimes{Interval: logInterval}
	return query.Watch(ctx, period, func(elapsed time.Duration, changes int) {
		line := fmt.Sprintf("watching: %.0f of %.0f s, %s so far",
			elapsed.Seconds(), period.Seconds(), phrase.Count(changes, "change"))
		if a.progress.status(line); !a.progress.enabled {
			log.Do(func() { a.say("%s", line) })
		}
	})
}
