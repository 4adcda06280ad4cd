package redact

import (
	"regexp"

	"k8s.io/apimachinery/pkg/util/sets"
)

// shortCredentialKey would teach a guard too many plain names, but costs little where it hides only the one value.
var shortCredentialKey = regexp.MustCompile(`(?i)(^|[_.-])(pw|pass|secret)$`)

// credentialText is an address with a password, a password in a connection string, or a private key.
var credentialText = regexp.MustCompile(`://[^/\s:@]*:[^\s@$]+@|(?i:(passw(or)?d|pwd)=[^\s;&$])|PRIVATE KEY-----`)

func isCredentialKey(key string) bool {
	return credentialKey.MatchString(key) || shortCredentialKey.MatchString(key)
}

func looksLikeCredential(value any) (looks bool) {
	eachValue(value, "", func(_, text string) { looks = looks || credentialText.MatchString(text) })
	return looks
}

// IsCredential goes by a value's key, such as `dbPassword`, and by its form. A switch such as `createToken` is none.
func IsCredential(key, text string) bool {
	if text == "" || text == "true" || text == "false" {
		return false
	}
	return isCredentialKey(key) || credentialText.MatchString(text)
}

// Credentials gives the credentials among a chart's values, or a deployer's variables.
func Credentials(values any) sets.Set[string] {
	found := sets.New[string]()
	eachValue(values, "", func(key, text string) {
		if IsCredential(key, text) {
			found.Insert(text)
		}
	})
	return found
}

// PlainWords gives the words of a tree's keys, and of those of its values that are no credentials.
func PlainWords(values any) Words {
	words, credentials := Words{}, Credentials(values)
	for atom := range atomsOf(values).Difference(credentials) {
		words.Add(atom)
	}
	return words
}

var credentialKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|pwd|token|credentials?|` +
	`(api|access|private|secret)[_-]?key|(client|shared|jwt)[_-]?secret)$`)
