package fetch

import (
	"errors"
	"net/netip"
	"net/url"
	"testing"
)

// No connection is made here: the rule is a function of the address.
func TestRuleOnHosts(t *testing.T) {
	const loopback, linkLocal, private, plain = "a loopback address", "a link-local address", "a private address", "served over plain HTTP"
	for _, test := range []struct{ target, address, allowed, want string }{
		{"https://charts.example", "", "", ""},
		{"https://charts.example", "203.0.113.7", "", ""},
		{"https://charts.example", "2001:db8::7", "", ""},
		{"https://charts.example", "64:ff9b::203.0.113.7", "", ""},
		{"http://charts.example", "", "", plain},
		{"http://charts.example", "203.0.113.7", "", plain},
		{"https://charts.example", "127.8.0.1", "", loopback},
		{"https://charts.example", "::1", "", loopback},
		{"https://charts.example", "0.0.0.0", "", loopback},
		{"https://charts.example", "::ffff:127.0.0.1", "", loopback},
		{"https://charts.example", "169.254.0.7", "", linkLocal},
		{"https://charts.example", "fe80::7%eth0", "", linkLocal},
		{"https://charts.example", "64:ff9b::169.254.0.7", "", linkLocal},
		{"https://charts.example", "10.0.0.7", "", private},
		{"https://charts.example", "172.31.0.7", "", private},
		{"https://charts.example", "192.168.0.7", "", private},
		{"https://charts.example", "100.64.0.7", "", private},
		{"https://charts.example", "fd00::7", "", private},
		{"https://charts.example", "2002:a00:7::", "", private},
		{"https://charts.example", "224.0.1.7", "", private},
		{"http://charts.example:8080", "10.0.0.7", "Charts.Example", ""},
		{"https://charts.example", "10.0.0.7", "charts.example:443", ""},
		{"https://[::1]:5000", "::1", "[::1]", ""},
		{"https://[::1]:5000", "::1", "[::1]:5000", ""},
		{"https://charts.example:8443", "10.0.0.7", "charts.example:443", private},
		{"https://sub.charts.example", "10.0.0.7", "charts.example", private},
		{"https://charts.example", "10.0.0.7", "10.0.0.7", private},
	} {
		target, err := url.Parse(test.target)
		if err != nil {
			t.Fatal(err)
		}
		var address netip.Addr
		if test.address != "" {
			address = netip.MustParseAddr(test.address)
		}
		if refusal, _ := errors.AsType[Refusal](Hosts{test.allowed}.Judge(target, address)); refusal.Reason != test.want {
			t.Errorf("%+v: got %q", test, refusal.Reason)
		}
	}
}

func TestOnlyARegistrysOwnSiteGetsItsCredential(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"auth.example.com", "registry.example.com"}: true, {"127.0.0.1:5000", "127.0.0.1:5000"}: true, {"127.0.0.1:5001", "127.0.0.1:5000"}: true,
		{"example.org", "example.com"}: false, {"a.co.uk", "b.co.uk"}: false, {"192.0.2.1", "10.0.2.1"}: false,
	} {
		if sameSite(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}
