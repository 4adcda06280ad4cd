#!/usr/bin/env bash
# The steps of the setup action.
#   install.sh find    downloads the release that this commit is, or else names the cache's key for a build
#   install.sh build   builds this commit
#
# The release workflow writes the file `release` into the commit that it tags. Its first line is the address of the
# archives, and the others are their SHA-256 sums. So pinning the action to a commit pins the binary too.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=$RUNNER_TEMP/ssa-preflight-bin

fail() {
	echo "::error::$*"
	exit 1
}

sha256() {
	if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

case "$(uname -s)/$(uname -m)" in
Linux/x86_64) platform=linux_amd64 ;;
Linux/aarch64) platform=linux_arm64 ;;
Darwin/x86_64) platform=darwin_amd64 ;;
Darwin/arm64) platform=darwin_arm64 ;;
*) fail "ssa-preflight runs on Linux and macOS, on amd64 and arm64. Choose such a runner." ;;
esac

# download is false if there is nothing to download. It ends the job if what it gets has the wrong sum.
download() {
	local sum archive
	[ -f "$here/release" ] || return 1
	read -r sum archive < <(grep "_$platform.tar.gz$" "$here/release") || return 1
	if ! curl --fail --silent --show-error --location --retry 3 \
		--output "$folder/$archive" "$(head -1 "$here/release")/$archive"; then
		echo "::warning::$archive could not be downloaded, so ssa-preflight is built from source."
		return 1
	fi
	if [ "$(sha256 <"$folder/$archive" | cut -d' ' -f1)" != "$sum" ]; then
		rm "$folder/$archive"
		fail "$archive does not have the SHA-256 sum of its release, and was deleted. Find out who has replaced it."
	fi
	tar -xzf "$folder/$archive" -C "$folder" ssa-preflight || fail "$archive cannot be unpacked. Check the disk's space."
	rm "$folder/$archive"
}

# sources is a digest of all that goes into the binary. The runner's copy of an action has no Git history.
sources() {
	cd "$here/.."
	find go.mod go.sum cmd internal preflight report -type f ! -name '*_test.go' ! -path '*/testdata/*' -print0 |
		LC_ALL=C sort -z | xargs -0 cat | sha256 | cut -c1-32
}

case $1 in
find)
	mkdir -p "$folder"
	echo "$folder" >>"$GITHUB_PATH"
	echo "folder=$folder" >>"$GITHUB_OUTPUT"
	if ! download; then
		echo "key=ssa-preflight-binary-$platform-$(sources)" >>"$GITHUB_OUTPUT"
		# Since 1.21, any Go fetches the version that go.mod asks for.
		if go version 2>/dev/null | grep -Eq 'go1\.(2[1-9]|[3-9][0-9])'; then
			echo "has-go=true" >>"$GITHUB_OUTPUT"
		fi
	fi
	;;
build)
	CGO_ENABLED=0 GOTOOLCHAIN=auto GOWORK=off \
		go -C "$here/.." build -buildvcs=false -ldflags '-s -w' -o "$folder/ssa-preflight" ./cmd/ssa-preflight
	;;
esac
