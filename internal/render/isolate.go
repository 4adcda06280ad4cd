package render

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
)

// Kustomize has two ways past the file system that it is given, and no switch for either. It runs git for an entry
// that it takes for a repository, and it gets any file that is named by a URL through Go's default transport.
// https://github.com/kubernetes-sigs/kustomize/blob/api/v0.21.2/api/internal/loader/fileloader.go
// keepLocal closes the first way, and IsolateRenderers the second.

var errRemote = errors.New("refers to a remote resource in a place where it is not fetched; " +
	"vendor it, or pipe `kustomize build` to `-`")

// isolatedTransport is Go's default transport, closed to Kustomize.
type isolatedTransport struct{ http.RoundTripper }

// IsolateRenderers keeps Kustomize from sending any request. Each build calls it, so that a Go program which builds
// nothing keeps its own default transport. The CLI calls it earlier, before any goroutine can read that variable.
var IsolateRenderers = sync.OnceFunc(func() {
	http.DefaultTransport = isolatedTransport{http.DefaultTransport}
})

// errIsolated is the answer that Kustomize gets. It keeps only an error's text.
var errIsolated = errors.New("a build may send no request")

// RoundTrip goes by who calls, since Kustomize's requests bear no mark. The transport cannot be closed to all:
// client-go refreshes an OIDC token through it.
func (t isolatedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// A client is a few calls deep, so the nearest frames have the code that uses it.
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "sigs.k8s.io/kustomize/") {
			return nil, errIsolated
		}
	}
	return t.RoundTripper.RoundTrip(request)
}

// plainPath matches the usual entries, which name no host. It only spares those a rewrite.
var plainPath = regexp.MustCompile(`^([./]|[\w-]+/|[\w.-]+$)`)

// keepLocal spells each entry of a kustomization so that it can only be a path, and reports whether it changed any.
// An entry that is no file or folder was meant for an address, and is fetched.
func (d *watchedDisk) keepLocal(file string, k *types.Kustomization) (isRewritten bool, err error) {
	addresses := fileAddresses(k)
	//nolint:staticcheck // repositories still have bases
	lists := [][]string{k.Resources, k.Bases, k.Components, k.Generators, k.Transformers, k.Validators}
	const firstWithPlugins = 3
	for position, entries := range lists {
		for index, entry := range entries {
			if entry == "" || plainPath.MatchString(entry) || (position >= firstWithPlugins && isInline(entry)) {
				continue
			}
			if !d.Exists(filepath.Join(filepath.Dir(file), entry)) && mayBeAddress(entry) {
				addresses = append(addresses, address{RemoteEntry{entry, true}, &entries[index]})
			} else {
				entries[index], isRewritten = "./"+entry, true
			}
		}
	}
	switch {
	case len(addresses) == 0:
		return isRewritten, nil
	case d.options.FetchEntry == nil:
		return false, fmt.Errorf("%s %w", d.name(file), errRemote)
	}
	return true, d.mount(file, addresses, d.options.FetchEntry)
}

// isInline asks, as Kustomize does, whether an entry is a plugin's configuration in place of a path.
func isInline(entry string) bool {
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	_, err := factory.NewResMapFromBytes([]byte(entry))
	return err == nil
}

// mayBeAddress is false of an entry that can only be a missing file.
func mayBeAddress(entry string) bool {
	return strings.ContainsAny(entry, ":@") || strings.HasPrefix(strings.ToLower(entry), "github.com/")
}
