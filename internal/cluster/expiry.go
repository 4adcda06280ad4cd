package cluster

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

// whyRefused says that the credential has expired, if the cluster has refused it and it bears a time that is past.
func whyRefused(failure *message.Problem, config *rest.Config, now time.Time) *message.Problem {
	if !failure.Is(message.Unauthorized) {
		return failure
	}
	kind, end := "token", endOfToken(config.BearerToken)
	if pair, err := tls.X509KeyPair(config.CertData, config.KeyData); err == nil && config.BearerToken == "" {
		kind, end = "client certificate", pair.Leaf.NotAfter
	}
	if end.IsZero() || end.After(now) {
		return failure
	}
	return message.Expired.With(message.Evidence{Kind: kind, Other: end.UTC().Format("2006-01-02 15:04 MST")})
}

// eksLifetime is how long EKS takes the signed request that its token is.
// https://docs.aws.amazon.com/eks/latest/best-practices/identity-and-access-management.html
const eksLifetime = 15 * time.Minute

// endOfToken is zero for a token that does not say. Nothing is verified, since the time only words a refusal.
func endOfToken(token string) (end time.Time) {
	parts := strings.Split(token, ".")
	if len(parts) < 2 {
		return end
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	var claims struct{ Exp int64 }
	if json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
		return time.Unix(claims.Exp, 0)
	}
	_, query, _ := strings.Cut(string(payload), "?")
	signed, _ := url.ParseQuery(query)
	if start, err := time.Parse("20060102T150405Z", signed.Get("X-Amz-Date")); err == nil {
		return start.Add(eksLifetime)
	}
	return end
}
