package redact

import (
	"net/url"
	"strings"
)

// Address spells an address without the password or the token that it may carry.
func Address(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an address that is no URL"
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return strings.TrimSuffix(parsed.String(), "/")
}
