#!/usr/bin/env bash
# Runs `go mod tidy`, or `go get ARGS` followed by it, for this module.
#
# k8s.io/kubernetes requires its staging modules at v0.0.0, which does not
# exist. A replace directive would break `go install ...@version`, so the
# replacements live only in a copy of go.mod, and the real file requires every
# staging module at the matching version instead.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp go.mod "$work/go.mod"
[ ! -f go.sum ] || cp go.sum "$work/go.sum"
copy=-modfile=$work/go.mod

kubernetes=$(awk '$1 == "k8s.io/kubernetes" { print $2 }' go.mod)
staging_version=v0.${kubernetes#v1.}
(cd "$work" && GOFLAGS='' go mod download "k8s.io/kubernetes@$kubernetes" 2>/dev/null) || true
staging=$(awk '$2 == "v0.0.0" { print $1 }' "$(go env GOMODCACHE)/cache/download/k8s.io/kubernetes/@v/$kubernetes.mod")

for module in $staging; do
	go mod edit "$copy" -replace "$module@v0.0.0=$module@$staging_version"
done
[ $# -eq 0 ] || go get "$copy" "$@"
go mod tidy "$copy"
for module in $staging; do
	go mod edit "$copy" -dropreplace "$module@v0.0.0"
	if grep -q "^	$module v0.0.0\b" "$work/go.mod"; then
		go mod edit "$copy" -require "$module@$staging_version"
	fi
done
cp "$work/go.mod" "$work/go.sum" .
