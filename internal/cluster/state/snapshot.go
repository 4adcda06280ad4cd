package state

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/managedfields/fields"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
)

const (
	snapshotFormat  = "ssa-preflight-snapshot"
	snapshotVersion = 1
)

// snapshot is the file that docs/clusters.md describes.
type snapshot struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Context string    `json:"context,omitempty"`
	kube.Catalog
	Covers    []Coverage                   `json:"covers"`
	Releases  []Release                    `json:"releases,omitempty"`
	Objects   []*unstructured.Unstructured `json:"objects"`
	Outlines  []outline.Answer             `json:"outlines,omitzero"`
	Witnesses []witness.Witness            `json:"witnesses,omitempty"`
	Rules     *Rules                       `json:"rules,omitempty"`
	Census    *Census                      `json:"census,omitempty"`
}

var (
	snapshotMark = regexp.MustCompile(`"format"\s*:\s*"` + snapshotFormat + `"`)
	// versionMark reads the version from a file whose other keys may be cut off or beyond us.
	versionMark = regexp.MustCompile(`"version"\s*:\s*(\d+)`)
)

func decodeSnapshot(path, text string) (*State, error) {
	var file snapshot
	err := json.Unmarshal([]byte(text), &file)
	if mark := versionMark.FindStringSubmatch(text); err != nil && mark != nil {
		file.Version, _ = strconv.Atoi(mark[1])
	}
	switch {
	case file.Version > snapshotVersion:
		return nil, fmt.Errorf("the snapshot %s has format version %d, and this release reads up to %d; upgrade ssa-preflight", path, file.Version, snapshotVersion)
	case err != nil, file.Version < 1, file.Time.IsZero(), file.Objects == nil, slices.Contains(file.Objects, nil), slices.ContainsFunc(file.Outlines, isDamaged):
		return nil, fmt.Errorf("the snapshot %s is cut short or damaged; take it again with `ssa-preflight snapshot`", path)
	}
	for index, release := range file.Releases {
		if release.Audited != nil {
			file.Releases[index].Latest = &model.ReleaseRecord{Manifests: release.Audited}
		}
	}
	return &State{
		Census: file.Census, Time: file.Time, Context: file.Context, Catalog: &file.Catalog, Covers: file.Covers, Releases: file.Releases,
		Objects: file.Objects, Outlines: file.Outlines, Witnesses: file.Witnesses, Rules: file.Rules, SecretsRedacted: true,
	}, nil
}

// Snapshot is the state as a file, sorted and without any Secret value.
func (s *State) Snapshot(say func(message.Reason) string) ([]byte, error) {
	file := snapshot{Format: snapshotFormat, Version: snapshotVersion, Time: s.Time, Catalog: *s.Catalog, Covers: slices.Clone(s.Covers), Outlines: s.Outlines, Rules: s.Rules}
	file.Context, file.Witnesses, file.Census, file.Objects = s.Context, s.Witnesses, s.Census, redactAll(s.Objects, s.redactStored)
	worded := func(covered Coverage) Coverage {
		covered.Stored = covered.Worded(say)
		return covered
	}
	file.Covers, file.Outlines = append([]Coverage{}, seq.Map(s.Covers, worded)...), slices.Clone(s.Outlines)
	for index, answer := range file.Outlines {
		file.Outlines[index].Stored = answer.Worded(say)
	}
	if s.Rules != nil {
		file.Rules = new(*s.Rules)
		file.Rules.Lists = slices.Clone(s.Rules.Lists)
		for index, listing := range file.Rules.Lists {
			file.Rules.Lists[index].Coverage = worded(listing.Coverage)
		}
	}
	slices.SortFunc(file.Covers, func(a, b Coverage) int { return kube.CompareKeys(a.key(), b.key()) })
	for _, release := range s.Releases {
		recorded := func(manifest *unstructured.Unstructured) *unstructured.Unstructured {
			return s.redactRecorded(manifest, cmp.Or(release.TargetNamespace, release.Namespace))
		}
		release.Manifests, release.Audited = redactAll(release.Manifests, recorded), seq.Map(release.Audited, recorded)
		file.Releases = append(file.Releases, release)
	}
	content, err := json.MarshalIndent(file, "", " ")
	return append(content, '\n'), err
}

func redactAll(objects []*unstructured.Unstructured, redact func(*unstructured.Unstructured) *unstructured.Unstructured) []*unstructured.Unstructured {
	redacted := append([]*unstructured.Unstructured{}, seq.Map(objects, redact)...)
	slices.SortFunc(redacted, func(a, b *unstructured.Unstructured) int { return kube.CompareKeys(kube.KeyOf(a), kube.KeyOf(b)) })
	return redacted
}

// placeholder is JSON because the Docker types demand it, and not empty because ssh-auth refuses that.
const placeholder = `{"redacted":true}`

func withPlaceholders(secret *unstructured.Unstructured) *unstructured.Unstructured {
	if kube.KeyOf(secret).GroupKind != kube.Secret {
		return secret
	}
	secret = secret.DeepCopy()
	for section, value := range map[string]string{"data": base64.StdEncoding.EncodeToString([]byte(placeholder)), "stringData": placeholder} {
		values, isMap := secret.Object[section].(map[string]any)
		if !isMap {
			delete(secret.Object, section)
		}
		for key := range values {
			values[key] = value
		}
	}
	unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", kube.LastApplied)
	for _, section := range []string{"annotations", "labels"} {
		marks := fields.Or[map[string]any](secret.Object, nil, "metadata", section)
		for key := range marks {
			if !redact.IsPublicInSecret(fields.Named("metadata", section, key)) {
				marks[key] = redact.Redacted
			}
		}
	}
	return secret
}
