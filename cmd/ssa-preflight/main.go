// Command ssa-preflight finds server-side apply conflicts before the deploy does.
package main

import (
	"os"

	"github.com/ssa-preflight/ssa-preflight/internal/cli"
	"github.com/ssa-preflight/ssa-preflight/internal/sandbox/embedded"
)

func main() {
	os.Exit(cli.Main(os.Args, embedded.Start))
}
