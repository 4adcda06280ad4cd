#!/usr/bin/env bash
# build-release.sh VERSION DIR [OS/ARCH...] writes archives of static binaries, and their checksums.
# DIR/linux/ARCH gets what hack/release.Dockerfile copies.
set -euo pipefail
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
cd "$(dirname "$0")/.."

for platform; do
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -o "$out/ssa-preflight" \
		-ldflags "-s -w -X $(go list -m)/internal/cli.version=$version" ./cmd/ssa-preflight
	tar -czf "$out/ssa-preflight_${version}_${platform/\//_}.tar.gz" -C "$out" ssa-preflight
	if [ "${platform%/*}" = linux ]; then
		mkdir -p "$out/$platform"
		cp "$out/ssa-preflight" "$out/$platform/"
		ln -sf ssa-preflight "$out/$platform/ssa-preflight-post"
	fi
	rm "$out/ssa-preflight"
done
cd "$out"
shasum -a 256 ssa-preflight_*.tar.gz >checksums.txt
