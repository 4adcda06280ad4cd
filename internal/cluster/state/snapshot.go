package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ssa-preflight/ssa-preflight/internal/cluster/outline"
	"github.com/ssa-preflight/ssa-preflight/internal/cluster/witness"
	"github.com/ssa-preflight/ssa-preflight/internal/kube"
	"github.com/ssa-preflight/ssa-preflight/internal/model"
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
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
	StandIns  []kube.Key                   `json:"standIns,omitempty"`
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
		return nil, fmt.Errorf("the snapshot %s has format version %d, and this release reads up to %d; "+
			"upgrade ssa-preflight", path, file.Version, snapshotVersion)
	case err != nil, file.Version < 1, file.Time.IsZero(),
		file.Objects == nil, slices.Contains(file.Objects, nil), slices.ContainsFunc(file.Outlines, isDamaged):
		return nil, fmt.Errorf("the snapshot %s is cut short or damaged; "+
			"take it again with `ssa-preflight snapshot`", path)
	}
	for index, release := range file.Releases {
		if release.Audited != nil {
			file.Releases[index].Latest = &model.ReleaseRecord{Manifests: release.Audited}
		}
	}
	return &State{
		Time: file.Time, Context: file.Context, Catalog: &file.Catalog,
		Covers: file.Covers, Releases: file.Releases, Objects: file.Objects, StandIns: file.StandIns,
		Outlines: file.Outlines, Witnesses: file.Witnesses, Rules: file.Rules, Census: file.Census,
		SecretsRedacted: true,
	}, nil
}

// Snapshot is the state as a file, sorted. Only a state that has been redacted can be written.
func (s *State) Snapshot(say func(message.Reason) string) ([]byte, error) {
	if !s.SecretsRedacted {
		return nil, errors.New("no snapshot was written, since the copy still has Secret values")
	}
	file := snapshot{
		Format: snapshotFormat, Version: snapshotVersion, Time: s.Time, Context: s.Context, Catalog: *s.Catalog,
		Releases: s.Releases, Objects: s.Objects, StandIns: s.StandIns, Witnesses: s.Witnesses, Census: s.Census,
	}
	worded := func(covered Coverage) Coverage {
		covered.Stored = covered.Worded(say)
		return covered
	}
	file.Covers = append([]Coverage{}, seq.Map(s.Covers, worded)...)
	file.Outlines = slices.Clone(s.Outlines)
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
	content, err := json.MarshalIndent(file, "", " ")
	return append(content, '\n'), err
}
