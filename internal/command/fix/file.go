package fix

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/ssa-preflight/ssa-preflight/internal/atomicfile"
	"github.com/ssa-preflight/ssa-preflight/internal/render"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
)

// editedFile is a manifest file before and after its cedes. target is its path with links followed.
type editedFile struct {
	name, target  string
	before, after []byte
}

func changedMeanwhile(file string) error {
	return fmt.Errorf("%s changed during the check, so nothing was edited; run fix again", file)
}

// replaceIn makes the changes in the encoding that the file has. They hold only for the text that the check read.
func replaceIn(file string, changes []yamledit.Replacement, cache *render.Cache) (edit editedFile, err error) {
	edit.name = file
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return edit, fmt.Errorf("%s is a pipe or a device, so nothing was edited; name the file that feeds it", file)
	}
	if edit.target, err = filepath.EvalSymlinks(file); err == nil {
		edit.before, err = os.ReadFile(edit.target)
	}
	checked, known := cache.Read(file)
	text, readErr := yamledit.Read(bytes.NewReader(edit.before), yamledit.MaxFileSize)
	if cmp.Or(err, readErr) != nil || !known || text != checked {
		return edit, changedMeanwhile(file)
	}
	encoder := declaredEncoding(edit.before).NewEncoder()
	// Decoders and encoders replace invalid bytes without an error, which would alter the file beyond the edit.
	unedited, err := encoder.Bytes([]byte(checked))
	if err != nil || !bytes.Equal(unedited, edit.before) {
		return edit, fmt.Errorf("%s has bytes that are not valid in the encoding that its byte order mark names, "+
			"so nothing was edited; save it as valid UTF-8, and run fix again", file)
	}
	edit.after, err = encoder.Bytes([]byte(yamledit.Replace(checked, changes)))
	return edit, err
}

// declaredEncoding is the encoding that the file's byte order mark names. Without a mark, bytes are kept as they are.
// The marks are those that yamledit.Read honours:
// https://github.com/golang/text/blob/v0.44.0/encoding/unicode/override.go
func declaredEncoding(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

// Save writes all the files out before any takes its place, so that a full disk leaves them all as they were.
// Each is replaced in one step, as Git replaces a file, which parts it from its hard links.
func (e Edits) Save() error {
	edited := e.files
	var commits []func() error
	for _, edit := range edited {
		pending, err := atomicfile.Stage(edit.target, edit.after, 0o644)
		if err != nil {
			return atomicfile.Explain(edit.name, err)
		}
		defer func() { _ = pending.Cleanup() }()
		if !pending.KeepsOwner {
			return fmt.Errorf("%s would get another owner or group, so nothing was edited; "+
				"run fix as its owner, or make the edit that --dry-run prints", edit.name)
		}
		commits = append(commits, pending.CloseAtomicallyReplace)
	}
	for _, edit := range edited {
		if now, _ := os.ReadFile(edit.target); !bytes.Equal(now, edit.before) {
			return changedMeanwhile(edit.name)
		}
	}
	for index, commit := range commits {
		if err := commit(); err != nil {
			return atomicfile.Explain(edited[index].name, err)
		}
	}
	return nil
}
