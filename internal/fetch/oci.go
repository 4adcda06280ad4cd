package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/net/publicsuffix"
	"helm.sh/helm/v4/pkg/helmpath"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const chartLayer = registry.ChartLayerMediaType

// OCIReference chooses an artifact by the first of Digest, Semver and Tag that is set. Of the artifact it takes the
// first layer, or the first layer of the MediaType if that is set.
type OCIReference struct{ Digest, Semver, Filter, Tag, MediaType string }

// OnlyContent is a MediaType that picks as Argo CD does: a chart's package, or else the one layer that is an archive.
// https://github.com/argoproj/argo-cd/blob/v3.5.1/util/oci/client.go
const OnlyContent = "archive"

var archiveType = regexp.MustCompile(`tar([+.]gzip)?$`)

func (r OCIReference) layerOf(manifest ocispec.Manifest) (ocispec.Descriptor, error) {
	wanted := r.MediaType
	if wanted == OnlyContent && manifest.Config.MediaType == registry.ConfigMediaType {
		wanted = chartLayer
	}
	layers := seq.Where(manifest.Layers, func(layer ocispec.Descriptor) bool {
		isContent := wanted == OnlyContent && archiveType.MatchString(layer.MediaType)
		return wanted == "" || wanted == layer.MediaType || isContent
	})
	switch {
	case len(layers) == 0 || layers[0].Digest.Validate() != nil:
		return ocispec.Descriptor{}, fmt.Errorf("the artifact has no layer of the type %q", cmp.Or(wanted, "*"))
	case len(layers) > 1 && r.MediaType == OnlyContent:
		return ocispec.Descriptor{}, fmt.Errorf("the artifact has %d archives, and Argo CD takes only one", len(layers))
	}
	return layers[0], nil
}

func (r OCIReference) format() format {
	if r.MediaType == chartLayer {
		return chartArchive
	}
	return anyArchive
}

func (r OCIReference) question(address string) string { return fmt.Sprintf("oci %q %q", address, r) }

// OCI fetches one layer of an artifact.
func (f *Fetcher) OCI(ctx context.Context, address string, reference OCIReference) (Artifact, error) {
	return f.layer(ctx, address, reference, reference.Digest != "")
}

func (f *Fetcher) layer(ctx context.Context, address string, reference OCIReference, isFixed bool) (Artifact, error) {
	asked := question{reference.question(address), reference.format(), isFixed}
	return f.answer(ctx, asked, func(ctx context.Context) (Artifact, error) {
		return f.pullLayer(ctx, address, reference)
	})
}

func (f *Fetcher) pullLayer(ctx context.Context, address string, reference OCIReference) (Artifact, error) {
	repository, err := remote.NewRepository(strings.TrimSuffix(strings.TrimPrefix(address, "oci://"), "/"))
	if err != nil || !strings.HasPrefix(address, "oci://") {
		return Artifact{}, errors.New("its address is not of the form oci://HOST/PATH")
	}
	repository.Client, repository.TagListMaxPages = f.registryClient(repository.Reference.Host()), 1000
	artifact, err := f.pull(ctx, repository, address, reference)
	if errors.Is(err, http.ErrSchemeMismatch) { // which the rule on hosts then judges
		repository.PlainHTTP = true
		artifact, err = f.pull(ctx, repository, address, reference)
	}
	const login = "helm registry login or docker login"
	switch answer, answered := errors.AsType[*errcode.ErrorResponse](err); {
	case answered:
		err = refused(answer.URL.Host, answer.StatusCode, login)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = refused(repository.Reference.Host(), http.StatusUnauthorized, login)
	case errors.Is(err, errdef.ErrNotFound):
		err = fmt.Errorf("the registry does not have %q", cmp.Or(reference.Digest, artifact.Version))
	}
	return artifact, err
}

// pull asks which manifest a tag stands for, and gets it only if the cache lacks it. Registries count each GET of
// a manifest against a limit on pulls, and no HEAD.
func (f *Fetcher) pull(
	ctx context.Context, repository *remote.Repository, address string, reference OCIReference,
) (Artifact, error) {
	if reference.Digest != "" {
		return f.pullManifest(ctx, repository, reference, "")
	}
	tag, err := chooseTag(ctx, repository, reference)
	if err != nil {
		return Artifact{}, err
	}
	byDigest := func(manifest string) string {
		return OCIReference{Digest: manifest, MediaType: reference.MediaType}.question(address)
	}
	described, err := repository.Resolve(ctx, tag)
	if _, isUnsent := errors.AsType[*url.Error](err); isUnsent {
		return Artifact{}, err
	}
	// Not every registry answers a HEAD with the digest. An empty digest finds nothing in the cache.
	if artifact, known := f.recall(byDigest(described.Digest.String()), reference.format()); known {
		artifact.Version = tag
		return artifact, nil
	}
	artifact, err := f.pullManifest(ctx, repository, reference, tag)
	if err == nil {
		f.remember(byDigest(artifact.Revision), Artifact{Digest: artifact.Digest, Revision: artifact.Revision})
	}
	return artifact, err
}

func (f *Fetcher) pullManifest(
	ctx context.Context, repository *remote.Repository, reference OCIReference, tag string,
) (Artifact, error) {
	artifact := Artifact{Version: tag}
	wanted := cmp.Or(reference.Digest, tag)
	described, text, err := oras.FetchBytes(ctx, repository, wanted, oras.DefaultFetchBytesOptions)
	if err != nil {
		return artifact, err
	}
	var manifest ocispec.Manifest
	_ = json.Unmarshal(text, &manifest) // it then has no layer
	layer, err := reference.layerOf(manifest)
	artifact.Digest, artifact.Revision = layer.Digest, described.Digest.String()
	switch {
	case err != nil:
		return artifact, err
	case layer.Size > maxDownload:
		return artifact, errTooLarge
	case f.has(artifact, reference.format()):
		return artifact, nil
	}
	_, err = f.store(layer.Digest, reference.format(), func(into io.Writer) error {
		content, err := repository.Fetch(ctx, layer)
		if err != nil {
			return err
		}
		_, err = io.Copy(into, content)
		return cmp.Or(err, content.Close())
	})
	return artifact, err
}

func chooseTag(ctx context.Context, repository *remote.Repository, reference OCIReference) (string, error) {
	if reference.Semver == "" {
		return cmp.Or(reference.Tag, "latest"), nil
	}
	filter, err := regexp.Compile(reference.Filter)
	if err != nil {
		return "", errors.New("its semverFilter is no regular expression")
	}
	var tags []string
	if err := repository.Tags(ctx, "", func(page []string) error {
		tags = append(tags, seq.Where(page, filter.MatchString)...)
		if len(tags) > 1_000_000 {
			return errTooLarge
		}
		return nil
	}); err != nil {
		return "", err
	}
	versions := tags
	if reference.MediaType == chartLayer { // a tag cannot hold a plus, so Helm writes an underscore
		versions = seq.Map(tags, func(tag string) string { return strings.ReplaceAll(tag, "_", "+") })
	}
	index, err := highest(versions, reference.Semver)
	if err != nil {
		return "", err
	}
	return tags[index], nil
}

var tokenService = regexp.MustCompile(`(?i)realm="?([^",\s]*)`)

// registryClient signs in as Helm or Docker would. A registry may name any host as its token service, and redirect to
// any host. So only a token service on the registry's own site gets the credential, and only the registry the token.
func (f *Fetcher) registryClient(host string) *auth.Client {
	var sendsElsewhere atomic.Bool
	transport := roundTripper(func(request *http.Request) (*http.Response, error) {
		if from := request.Response; from != nil && request.URL.Host != host {
			if request.Method != http.MethodGet && request.Method != http.MethodHead {
				return nil, errors.New("the token service redirects a request that carries a credential")
			}
			request = request.Clone(request.Context())
			request.Header.Del("Authorization")
		}
		response, err := f.transport.RoundTrip(request)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			challenge := response.Header.Get("Www-Authenticate")
			isBasic := strings.HasPrefix(strings.ToLower(challenge), "basic")
			foreign := request.URL.Host != host
			for _, named := range tokenService.FindAllStringSubmatch(challenge, -1) {
				service, err := url.Parse(named[1])
				if !isBasic && (err != nil || !sameSite(service.Host, host)) {
					foreign = true
				}
			}
			sendsElsewhere.Store(foreign)
		}
		return response, err
	})
	return &auth.Client{
		Client: &http.Client{Transport: transport}, Cache: auth.NewCache(),
		Credential: func(ctx context.Context, asked string) (auth.Credential, error) {
			if asked != host || sendsElsewhere.Load() {
				return auth.EmptyCredential, nil
			}
			return f.credentialFor(ctx, host), nil
		},
	}
}

// sameSite allows for auth.docker.io serving registry-1.docker.io, and for a GitLab registry on a port of its own.
func sameSite(a, b string) bool {
	nameA, nameB := (&url.URL{Host: a}).Hostname(), (&url.URL{Host: b}).Hostname()
	siteA, errA := publicsuffix.EffectiveTLDPlusOne(nameA)
	siteB, errB := publicsuffix.EffectiveTLDPlusOne(nameB)
	byName := cmp.Or(errA, errB) == nil && net.ParseIP(nameA) == nil
	return strings.EqualFold(nameA, nameB) || (byName && strings.EqualFold(siteA, siteB))
}

// credentialFor is empty where a file or a credential helper fails, since most registries need nothing.
func (f *Fetcher) credentialFor(ctx context.Context, host string) auth.Credential {
	if added, isAdded := f.logins.Load(loginKey("oci://" + host)); isAdded && added.(Login).Password != "" {
		return auth.Credential{Username: added.(Login).Username, Password: added.(Login).Password}
	}
	helmConfig := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry/config.json"))
	helm, _ := credentials.NewStore(helmConfig, credentials.StoreOptions{})
	docker, _ := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	for _, store := range []*credentials.DynamicStore{helm, docker} {
		if store == nil {
			continue
		} else if saved, err := credentials.Credential(store)(ctx, host); err == nil && saved != auth.EmptyCredential {
			return saved
		}
	}
	return auth.EmptyCredential
}
