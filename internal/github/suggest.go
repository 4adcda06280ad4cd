package github

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/ssa-preflight/ssa-preflight/internal/escape/markdown"
	"github.com/ssa-preflight/ssa-preflight/internal/redact"
	"github.com/ssa-preflight/ssa-preflight/internal/seq"
	"github.com/ssa-preflight/ssa-preflight/internal/yamledit"
	"github.com/ssa-preflight/ssa-preflight/preflight/api"
)

// maxSuggestions keeps one review clear of GitHub's abuse limits.
const maxSuggestions = 30

// Diff is the files of a pull request, as seen from a checkout.
type Diff struct {
	root string
	// prefix leads from the repository's root to where a result's paths start.
	prefix string
	files  map[string]*github.CommitFile
	// heads spares a file with many findings from being read and hashed for each.
	heads map[string]headFile
}

// ReadDiff lists the pull request's files. The Diff is usable, and empty, even with an error or outside a pull request.
func (c *Client) ReadDiff(ctx context.Context, root, prefix string) (Diff, error) {
	diff := Diff{root, prefix, map[string]*github.CommitFile{}, map[string]headFile{}}
	if c.PullRequest == 0 {
		return diff, nil
	}
	files, err := all[*github.CommitFile](ctx, c, fmt.Sprintf("pulls/%d/files", c.PullRequest), nil)
	for _, file := range files {
		diff.files[file.GetFilename()] = file
	}
	return diff, err
}

func (d Diff) path(file string) string { return filepath.ToSlash(filepath.Join(d.prefix, file)) }

// headFile is a file's text. same is set if the checkout has it as the pull request's head does. The checkout
// is a merge, so where the base changed the same file, our line numbers are not GitHub's.
type headFile struct {
	text string
	same bool
}

func (d Diff) headText(file string) (text string, same bool) {
	if _, known := d.heads[file]; !known {
		listed := d.files[d.path(file)]
		content, err := os.ReadFile(filepath.Join(d.root, d.path(file)))
		d.heads[file] = headFile{string(content), listed == nil || (err == nil && blobID(content) == listed.GetSHA())}
	}
	return d.heads[file].text, d.heads[file].same
}

func blobID(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// shows reports whether the lines lie in one hunk. A single anchor outside fails the whole review.
func (d Diff) shows(file string, first, last int) bool {
	hunks := hunkHeader.FindAllStringSubmatch(d.files[d.path(file)].GetPatch(), -1)
	return slices.ContainsFunc(hunks, func(header []string) bool {
		start, _ := strconv.Atoi(header[1])
		length, _ := strconv.Atoi(cmp.Or(header[2], "1"))
		return first >= start && last < start+length
	})
}

// offer is the edits of one file that cede an object's fields.
type offer struct {
	object api.ObjectResult
	file   string
	edits  []api.Rewrite
}

func offersOf(result *api.Result) []offer {
	offers := seq.Map(result.AgreedEdits(), func(object api.ObjectResult) offer {
		removals := seq.Map(object.Edits, func(edit api.Edit) api.Rewrite {
			return api.Rewrite{Offset: edit.Offset, Length: edit.Length}
		})
		return offer{object, object.File, removals}
	})
	rewriting := seq.Flat(result.Objects, func(object api.ObjectResult) []offer {
		byFile := seq.Group(object.Rewrites, func(each api.Rewrite) string { return each.File })
		// Rewrites that span several files are not offered, since those of one file would not work alone.
		return seq.Pick(byFile, func(edits []api.Rewrite) (offer, bool) {
			return offer{object, edits[0].File, edits}, len(byFile) == 1
		})
	})
	return append(offers, seq.Unique(rewriting, func(each offer) string { return each.file })...)
}

// anchored gives an insertion the line end before it, or at the top the byte after it, since a suggestion must
// replace a line.
func anchored(text string, edit api.Rewrite) api.Rewrite {
	switch {
	case edit.Length > 0 || text == "" || edit.Offset > len(text):
		return edit
	case edit.Offset == 0:
		return api.Rewrite{Length: 1, Text: edit.Text + text[:1]}
	}
	return api.Rewrite{Offset: edit.Offset - 1, Length: 1, Text: text[edit.Offset-1:edit.Offset] + edit.Text}
}

// suggestions turns the edits into review comments, one for each run of lines.
// A suggestion quotes what stays on its lines, so it is made only if mayQuote allows that.
func (d Diff) suggestions(
	offered offer, mayQuote func(file, text string) bool,
) (comments []*github.DraftReviewComment) {
	object, file := offered.object, offered.file
	text, same := d.headText(file)
	text = strings.TrimPrefix(text, "\ufeff")
	ceded := seq.Map(object.Cedes(), func(conflict api.Conflict) string { return conflict.Field })
	edits := seq.Map(offered.edits, func(edit api.Rewrite) api.Rewrite { return anchored(text, edit) })
	for same && len(edits) > 0 {
		if last := edits[len(edits)-1]; last.Offset+last.Length > len(text) || text == "" {
			return nil
		}
		start, end := strings.LastIndex(text[:edits[0].Offset], "\n")+1, 0
		var run []yamledit.Replacement
		// Edits on neighbouring lines make sense only together, as a JSON entry and the comma before it do.
		for len(edits) > 0 && (run == nil || edits[0].Offset <= end) {
			stop := edits[0].Offset + edits[0].Length
			rest, _, _ := strings.Cut(text[stop-1:], "\n")
			span := yamledit.Span{Start: edits[0].Offset - start, End: stop - start}
			run = append(run, yamledit.Replacement{Span: span, Text: edits[0].Text})
			end = min(stop+len(rest), len(text))
			edits = edits[1:]
		}
		first, last := strings.Count(text[:start], "\n")+1, strings.Count(text[:end-1], "\n")+1
		kept := strings.ReplaceAll(yamledit.Replace(text[start:end], run), "\r\n", "\n")
		fence := markdown.Fence("suggestion", kept)
		mayHoldValues := len(object.Rewrites) > 0 && !redact.IsHarmless(text[start:end])
		canSuggest := !mayHoldValues &&
			d.shows(file, first, last) &&
			(kept == "" || mayQuote(file, kept)) &&
			strings.Contains(fence, kept)
		if !canSuggest {
			if len(object.Rewrites) > 0 { // an object's rewrites work only together
				return nil
			}
			continue
		}
		id := fmt.Sprint(file, object.Title(), ceded, len(edits))
		reason := markdown.Prose(object.Cedes()[0].Reason + " A dry run shows that this edit keeps the live value.")
		body := marker("suggestion", id) + "-->\n" + reason + "\n\n" + fence
		comment := &github.DraftReviewComment{
			Path: github.String(d.path(file)), Line: &last, Side: github.String("RIGHT"),
			Body: &body,
		}
		if first < last {
			comment.StartLine, comment.StartSide = &first, comment.Side
		}
		comments = append(comments, comment)
	}
	return comments
}

// PostSuggestions offers the proven cedes that lie inside the diff, each once.
func (c *Client) PostSuggestions(ctx context.Context, diff Diff, result *api.Result, guard *redact.Guard) error {
	mayQuote := guard.Quoting(result)
	wanted := seq.Flat(offersOf(result), func(each offer) []*github.DraftReviewComment {
		return diff.suggestions(each, mayQuote)
	})
	if len(wanted) == 0 {
		return nil
	}
	return persist(ctx, func() error {
		posted, err := all[*github.PullRequestComment](ctx, c, fmt.Sprintf("pulls/%d/comments", c.PullRequest), nil)
		if err != nil {
			return err
		}
		fresh := slices.DeleteFunc(slices.Clone(wanted), func(draft *github.DraftReviewComment) bool {
			mark, _, _ := strings.Cut(draft.GetBody(), "\n")
			return slices.ContainsFunc(posted, func(old *github.PullRequestComment) bool {
				return strings.HasPrefix(old.GetBody(), mark) && c.isOurs(ctx, old.GetUser())
			})
		})
		if len(fresh) == 0 {
			return nil
		}
		review := &github.PullRequestReviewRequest{
			CommitID: &c.HeadSHA,
			Event:    github.String("COMMENT"),
			Comments: fresh[:min(len(fresh), maxSuggestions)],
			Body: github.String("These fields belong to someone else in the cluster. " +
				"Accept the suggestions to leave them to their owners."),
		}
		_, _, err = c.api.PullRequests.CreateReview(ctx, c.Owner, c.Repo, c.PullRequest, review)
		return err
	})
}
