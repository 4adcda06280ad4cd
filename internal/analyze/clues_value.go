package analyze

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
)

// valueClues are what a field's name and its values say about who can know the right one.
type valueClues struct {
	// blank and standIn are set when the manifest only holds the place of a value that the cluster has.
	blank, standIn bool
	// zero is set for a number at which a counter would start.
	zero bool
	// generated is set for a certificate, a key or a digest.
	generated bool
	// pinned is set when the live image names a build and Git's does not follow it,
	// and ahead when it is a later version than Git's.
	pinned, ahead bool
	// With a base, edited is set when this change alters the field, and wasInGit when Git had the live value until now.
	edited, wasInGit bool
}

var (
	standIn = regexp.MustCompile(`(?i)change[-_ ]?me|replace[-_ ]?(me|with)|place[-_ ]?holder|` +
		`^(todo|tbd|fixme|dummy|x{3,}|<[^<>]*>|\$\{\w+\}|__\w+__)$|` +
		`^(to[-_ ]be|will[-_ ]be|(set|filled|injected|generated|overwritten|replaced)[-_ ](by|at|in|later))\b`)
	generatedName = regexp.MustCompile(
		`(?i)^caBundle$|\.(crt|pem)$|^(tls|ca)\.key$|(^|[/._-])(checksum|hash|digest)($|[/._-])`)
	// buildID is a digest, or a tag with a commit or a timestamp.
	buildID = regexp.MustCompile(`@sha256:|:[^/]*[0-9a-f]{7}[^/]*$`)
)

func cluesInValues(c *model.Change, conflict model.Conflict) (found valueClues) {
	path, stored := conflict.Path, c.StoredPath(conflict.Path)
	wanted, isStated := fields.Get(c.Sent, path)
	if path == nil || !isStated || conflict.OwnershipOnly {
		return found
	}
	live := fields.At(c.Before, stored)
	if c.Base != nil {
		earlier := fields.At(c.Base, path)
		found.edited = !fields.Equal(earlier, fields.At(c.Manifest, path))
		found.wasInGit = found.edited && earlier != nil && fields.Equal(earlier, live)
	}
	if found.wasInGit {
		return found
	}
	found.blank, found.standIn = isBlank(c, path), standIn.MatchString(textOf(c, path, wanted))
	found.zero = fields.Equal(wanted, int64(0)) && !conflict.Scales()
	isPEM := strings.Contains(textOf(c, stored, live), "-----BEGIN ")
	found.generated = isPEM || generatedName.MatchString(fields.Name(path, -1))
	running, isText := live.(string)
	if isText && fields.Name(path, -1) == "image" && fields.Name(path, 0) == "spec" {
		inGit, _ := wanted.(string)
		found.pinned = !floats(running) && (floats(inGit) || (buildID.MatchString(running) && !found.edited))
		found.ahead = isLater(running, inGit)
	}
	return found
}

// textOf is empty for what is no text. It decodes a field that holds bytes.
func textOf(c *model.Change, path fields.Path, value any) string {
	text, _ := value.(string)
	holdsBytes := fields.Name(path, -1) == "caBundle" || (c.IsSecret() && fields.Name(path, 0) == "data")
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && holdsBytes {
		text = string(decoded)
	}
	return strings.TrimSpace(text)
}

// isBlank counts `Cg==`, an encoded line end, which is the usual stand-in where bytes are required.
func isBlank(c *model.Change, path fields.Path) bool {
	value, _ := fields.Get(c.Sent, path)
	if _, isText := value.(string); isText {
		return textOf(c, path, value) == ""
	}
	return fields.IsEmpty(c.Sent, path)
}

func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon], image[colon+1:]
	}
	return image, ""
}

// floats is true of an image that names no one build.
func floats(image string) bool {
	_, tag := splitImage(image)
	moving := []string{"", "latest", "main", "master", "stable", "edge", "dev"}
	return !strings.Contains(image, "@") && slices.Contains(moving, tag)
}

func isLater(image, other string) bool {
	repository, tag := splitImage(image)
	otherRepository, otherTag := splitImage(other)
	own, ownErr := version.ParseGeneric(tag)
	theirs, theirErr := version.ParseGeneric(otherTag)
	return repository == otherRepository && ownErr == nil && theirErr == nil && own.GreaterThan(theirs)
}
