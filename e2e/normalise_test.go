package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// longestReport is the size in bytes above which a golden file has only a report's digest.
const longestReport = 200_000

// variation is a text that differs from run to run, and what stands for it in a golden file.
type variation struct {
	pattern *regexp.Regexp
	standIn string
}

func varies(pattern, standIn string) variation {
	return variation{regexp.MustCompile(pattern), standIn}
}

var tempFolder = regexp.QuoteMeta(strings.TrimSuffix(os.TempDir(), "/"))

// variations are replaced in this order. Each is narrow, so that it hides no change of wording.
var variations = []variation{
	varies(tempFolder+`/[Tt]est[^/\s]*\d/\d{3,}`, "<tmp>"),
	varies(tempFolder+`/(w|e2e-)\d+`, "<tmp>"),
	varies(`\bt\d{3,}\b`, "$$NS"),
	varies(`\b(ssa-preflight-[a-z-]*)\d{6,}`, "${1}<random>"),
	varies(`(127\.0\.0\.\d|localhost)(:|%3A|_)\d{4,5}`, "${1}${2}<port>"),
	varies(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z`, "<time>"),
	varies(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`, "<uid>"),
	// The dates that tests write to mean "never" are in another century, and stay.
	varies(`\b20\d\d-\d\d-\d\d\b`, "<date>"),
	// A chart of the tests renders this year.
	varies(`("proposed": ")20\d\d"`, `${1}<year>"`),
	varies(`("(age|stateAge)": ")[^"]+`, "${1}<age>"),
	varies(`(/metadata/resourceVersion\\",\\"value\\":\\")\d+`, "${1}<version>"),
	// A server sorts the owners by their time, in whole seconds.
	varies(`(/metadata/managedFields/)\d+`, "${1}<index>"),
	// A share's digests are of texts that name the namespace or the port.
	varies(`("(cluster|files|base|settings)": ")[0-9a-f]{16,}"`, `${1}<digest>"`),
	varies(`\b[0-9a-f]{40}\b`, "<commit>"),
	// A stand-in for a kind node takes its address from the process id.
	varies(`\b127\.64\.\d+\.\d+`, "<address>"),
	// Some charts of the tests give an object a random name.
	varies(`\bprobe-[a-z]{5}\b`, "probe-<random>"),
	// Flux shortens a long release name with a hash of it, and so of the namespace.
	varies(`(\$NS-long[a-z-]*-)[0-9a-f]{12}\b`, "${1}<digest>"),
	// Each server makes its own certificate and token, which some runs take as arguments.
	varies(`(certificate-authority-data: )[A-Za-z0-9+/=]+`, "${1}<certificate>"),
	varies(`(token(=|: ))[A-Z2-7]{26}\b`, "${1}<token>"),
	// The older server is whichever patch release is installed.
	varies(`\bv1\.34\.\d+`, "v1.34.<patch>"),
}

// bodies are those of new and deleted objects. They repeat the test's own manifests, and would triple the files.
var bodies = regexp.MustCompile(`(?ms)^ {6}"body": \{$.*?^ {6}}`)

// normalised gives the text of each run, as its golden file has it.
func (r *recording) normalised() []string {
	var runs []string
	for _, run := range r.runs {
		command := normalise(commandLine(run.arguments))
		report := folded(bodies.ReplaceAllString(normalise(run.report), `      "body": "<manifest>"`))
		runs = append(runs, fmt.Sprintf("%s%s\nexit %d\n%s", runMark, command, run.code, report))
	}
	return runs
}

func normalise(text string) string {
	for _, each := range variations {
		text = each.pattern.ReplaceAllString(text, each.standIn)
	}
	return strings.ReplaceAll(text, repository+"/", "<repository>/")
}

// commandLine quotes the arguments that would not read as one word on one line.
func commandLine(arguments []string) string {
	var words []string
	for _, argument := range arguments {
		if argument == "" || strings.ContainsAny(argument, " \t\r\n") {
			argument = strconv.Quote(argument)
		}
		words = append(words, argument)
	}
	return strings.Join(words, " ")
}

// folded gives a digest in place of a report that is too long for anyone to read.
func folded(report string) string {
	if len(report) <= longestReport {
		return report
	}
	return fmt.Sprintf("a report of %d bytes, with the SHA-256 %x\n", len(report), sha256.Sum256([]byte(report)))
}

// updateOrder makes a server list the updates of a history in the order in which they were made.
// It sorts those of one second by their manager's name, so the order in a plan's patch would depend on timing.
type updateOrder struct{ last string }

// keep waits for the next second if the update would be sorted before the last one.
func (o *updateOrder) keep(verb, manager string) {
	if !slices.Contains([]string{"create", "patch", "client-side", "scale"}, verb) {
		return
	}
	if manager < o.last {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
	o.last = manager
}
