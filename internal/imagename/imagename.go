// Package imagename splits the name of a container image.
package imagename

import "strings"

// Name is an image in its parts. Tag and Digest may be empty.
type Name struct{ Repository, Tag, Digest string }

// Parse splits a name such as "ghcr.io/shop/web:1.4@sha256:…". It validates nothing.
func Parse(image string) (name Name) {
	name.Repository, name.Digest, _ = strings.Cut(image, "@")
	// A colon before the last slash is that of a registry's port.
	if colon := strings.LastIndex(name.Repository, ":"); colon > strings.LastIndex(name.Repository, "/") {
		name.Repository, name.Tag = name.Repository[:colon], name.Repository[colon+1:]
	}
	return name
}
