package redact

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// credentialKey is the end of a name such as `dbPassword`.
var credentialKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|pwd|token|credentials?|` +
	`(api|access|private|secret|encryption|signing)[_-]?key|secret[_-]?key[_-]?base|(client|shared|jwt)[_-]?secret|` +
	`requirepass|masterauth)$`)

// shortCredentialKey would teach a guard too many plain names, but costs little where it hides only the one value.
var shortCredentialKey = regexp.MustCompile(`(?i)(^|[_.-])(pw|pass|secret|authorization)$`)

var credentialText = regexp.MustCompile(strings.Join([]string{
	`://[^/\s:@]*:[^\s@$]+@`,          // an address with a password
	`(?i:(passw(or)?d|pwd)=[^\s;&$])`, // a connection string
	`PRIVATE KEY-----`,
}, "|"))

// rarerCredentials are the forms of single programs. Each is tried only on a text that has its clue, in lower case.
var rarerCredentials = []struct {
	clue string
	form *regexp.Regexp
}{
	{"@tcp(", regexp.MustCompile(`:[^\s@$]+@tcp\(`)},
	{"curl ", regexp.MustCompile(`\s(-u|--user)[ =]?["']?[^\s:]+:[^\s$"']`)},
	{"authorization", regexp.MustCompile(`authorization["']?[:= ]+["']?(basic|bearer|token) +[^\s$%{<]`)},
	{"password", regexp.MustCompile(`password +'[^'$%{]|password["'] +value=["'][^"'$%{]`)},
	{"identified by", regexp.MustCompile(`identified by +'[^'$%{]`)},
	{"hooks", regexp.MustCompile(`hooks\.slack\.com/services/\w|/api/webhooks/\d+/\w`)},
}

func isCredentialKey(key string) bool {
	return credentialKey.MatchString(key) || shortCredentialKey.MatchString(key)
}

var (
	loneFlag = regexp.MustCompile(`^--?[\w.-]+$`)
	// flagWithValue is `--name=value` or `--name value`, anywhere in a command line.
	flagWithValue = regexp.MustCompile(`(?:^|\s)(--?[\w.-]+)(?:=|[ \t]+)["']?([^\s"'-]\S*)`)
)

// passesCredential is false of a switch, and of a value that only refers to a variable, such as $(TOKEN).
func passesCredential(flag, value string) bool {
	isValue := !strings.HasPrefix(value, "$") && !strings.HasPrefix(value, "-")
	return credentialKey.MatchString(flag) && isValue && value != "true" && value != "false"
}

func hasCredential(text string) bool {
	if credentialText.MatchString(text) {
		return true
	}
	lower := strings.ToLower(text)
	for _, each := range rarerCredentials {
		if strings.Contains(lower, each.clue) && each.form.MatchString(lower) {
			return true
		}
	}
	return slices.ContainsFunc(flagWithValue.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return passesCredential(match[1], match[2])
	})
}

// keyOfItem gives the argument after a flag such as `--password` that flag for its key. Any other item has its list's.
func keyOfItem(list []any, index int, key string) string {
	if index == 0 || index >= len(list) {
		return key
	}
	flag, _ := list[index-1].(string)
	value, _ := list[index].(string)
	if loneFlag.MatchString(flag) && passesCredential(flag, value) {
		return flag
	}
	return key
}

func looksLikeCredential(value any) (looks bool) {
	eachValue(value, "", func(_, text string) { looks = looks || hasCredential(text) })
	return looks
}

// IsCredential goes by a value's key, such as `dbPassword`, and by its form. A switch such as `createToken` is none.
func IsCredential(key, text string) bool {
	if text == "" || text == "true" || text == "false" {
		return false
	}
	return isCredentialKey(key) || hasCredential(text)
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
