#!/usr/bin/env bash
# Checks what go.mod must allow and no test can see: `go install` of the committed HEAD
# from a git URL, and a separate module that imports the public packages.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
module=$(go list -m)
commit=$(git rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export CGO_ENABLED=0 GOPRIVATE=$module GOBIN=$work/bin
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
cd "$work"
go install "$module/cmd/ssa-preflight@$commit"
cp -R "$repository/examples/shop" .
bin/ssa-preflight --version
bin/ssa-preflight check shop/manifests --state shop/state.yaml --fail-on none | grep '2 conflicts'

mkdir consumer
cd consumer
cat >main.go <<GO
package main

import (
	"fmt"

	"$module/preflight"
	"$module/report"
)

func main() { fmt.Println(report.Headline(&preflight.Result{Verdict: "pass"})) }
GO
go mod init example.com/consumer
go get "$module/preflight@$commit"
go mod tidy
go run . | grep Passed
