package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ssa-preflight/ssa-preflight/internal/escape"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

// Hosts are the values of --allow-host: a name or an address, with or without a port.
type Hosts []string

// Refusal is an address that a pull request may not send us to.
type Refusal struct{ Host, Reason string }

func (r Refusal) Error() string {
	return fmt.Sprintf("%s is %s, which a pull request could use to reach into this network; "+
		"if you trust it, pass --allow-host %s", r.Host, r.Reason, escape.Shell(r.Host))
}

func (h Hosts) allow(target *url.URL) bool {
	return slices.ContainsFunc(h, func(entry string) bool {
		sameHost := strings.EqualFold(strings.Trim(entry, "[]"), target.Hostname())
		return sameHost || strings.EqualFold(entry, hostAndPort(target))
	})
}

func hostAndPort(target *url.URL) string {
	defaultPort := "443"
	if target.Scheme == "http" {
		defaultPort = "80"
	}
	return net.JoinHostPort(strings.ToLower(target.Hostname()), cmp.Or(target.Port(), defaultPort))
}

// reserved are not public either, though package netip has no name for them. Some clouds serve credentials there.
var reserved = seq.Map([]string{
	"0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
	"::/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10",
}, netip.MustParsePrefix)

// translated addresses end in the IPv4 address that a gateway sends them on to.
var translated = netip.MustParsePrefix("64:ff9b::/96")

func isReserved(address netip.Addr) bool {
	return slices.ContainsFunc(reserved, func(block netip.Prefix) bool { return block.Contains(address) })
}

// Judge refuses a host that a pull request may not send us to. The address is the one that a connection is about to
// be made to, or zero before that is known.
func (h Hosts) Judge(target *url.URL, address netip.Addr) error {
	address = address.WithZone("").Unmap()
	if translated.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	refusal := Refusal{Host: target.Host}
	switch {
	case h.allow(target):
		return nil
	case target.Scheme != "https":
		refusal.Reason = "served over plain HTTP"
	case !address.IsValid():
		return nil
	case address.IsLoopback() || address.IsUnspecified():
		refusal.Reason = "a loopback address"
	case address.IsLinkLocalUnicast():
		refusal.Reason = "a link-local address"
	case address.IsPrivate() || !address.IsGlobalUnicast() || isReserved(address):
		refusal.Reason = "a private address"
	default:
		return nil
	}
	return refusal
}

// guarded sends only what the rule allows. A client calls it again for each redirect.
type guarded struct {
	hosts Hosts
	// transports has one for each route, so that a connection is never reused under another verdict or certificate.
	transports sync.Map
}

type route struct {
	target string
	tlsFiles
}

func (g *guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	target := &url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host}
	if err := g.hosts.Judge(target, netip.Addr{}); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: 15 * time.Second}
	proxy, _ := http.ProxyFromEnvironment(request)
	if proxy == nil {
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			resolved, err := netip.ParseAddrPort(address)
			return cmp.Or(err, g.hosts.Judge(target, resolved.Addr()))
		}
	} else if err := g.judgeByName(request.Context(), target); err != nil {
		return nil, err
	}
	files, _ := request.Context().Value(tlsFiles{}).(tlsFiles)
	secured, err := files.config()
	if err != nil {
		return nil, err
	}
	transport, _ := g.transports.LoadOrStore(route{target.String(), files}, &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, TLSClientConfig: secured, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: 15 * time.Second, ResponseHeaderTimeout: 30 * time.Second, IdleConnTimeout: time.Minute,
		// Some servers label a package with Content-Encoding: gzip, and it must not be unzipped.
		// https://github.com/helm/helm/blob/v4.3.2/pkg/getter/httpgetter.go
		DisableCompression: true,
	})
	response, err := transport.(*http.Transport).RoundTrip(request)
	if err == nil {
		response.Body = &bounded{response.Body, maxDownload}
	}
	return response, err
}

// judgeByName judges the addresses that the host's name resolves to, which is all that we can do when a proxy makes
// the connection. A name that only the proxy can resolve is left to the proxy.
func (g *guarded) judgeByName(ctx context.Context, target *url.URL) error {
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", target.Hostname())
	return cmp.Or(seq.Map(addresses, func(address netip.Addr) error { return g.hosts.Judge(target, address) })...)
}

type bounded struct {
	io.ReadCloser
	left int
}

func (b *bounded) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	if b.left -= count; b.left < 0 {
		return 0, errTooLarge
	}
	return count, err
}
