package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// LogEntry is one commit of a log. Author is "Name <mail>".
type LogEntry struct {
	ID                    string
	Parents               []string
	Author, Subject, Body string
}

// ListLogEntries returns the commits of rev (a commit, or a..b), newest first: at most limit, or all if limit is 0.
func (m *Mirror) ListLogEntries(ctx context.Context, rev string, limit int) ([]LogEntry, error) {
	if err := checkRevisions(rev); err != nil {
		return nil, err
	}
	if limit <= 0 {
		limit = -1
	}
	output, err := m.runGit(ctx, "log", "-z", "--date-order", "--max-count="+strconv.Itoa(limit),
		"--format=%H%x00%P%x00%an <%ae>%x00%s%x00%b", rev, "--")
	if err != nil {
		return nil, err
	}
	var log []LogEntry
	for fields := range slices.Chunk(strings.Split(output, "\x00"), 5) {
		if len(fields) == 5 {
			log = append(log, LogEntry{
				fields[0], strings.Fields(fields[1]), fields[2], fields[3], strings.TrimSpace(fields[4]),
			})
		}
	}
	return log, nil
}

// FindMergeBase returns the best common ancestor of two commits.
func (m *Mirror) FindMergeBase(ctx context.Context, a, b string) (string, error) {
	if err := checkRevisions(a, b); err != nil {
		return "", err
	}
	output, err := m.runGit(ctx, "merge-base", a, b)
	if isExitStatusOne(err) {
		return "", fmt.Errorf("%s and %s have no history in common", a, b)
	}
	return strings.TrimSpace(output), err
}

// IsAncestor reports whether a is b or one of its ancestors.
func (m *Mirror) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	if err := checkRevisions(a, b); err != nil {
		return false, err
	}
	_, err := m.runGit(ctx, "merge-base", "--is-ancestor", a, b)
	if isExitStatusOne(err) {
		return false, nil
	}
	return err == nil, err
}

// Merge returns git's automatic merge of two commits. The files in conflicts contain conflict markers.
func (m *Mirror) Merge(
	ctx context.Context, ourCommit, theirCommit string,
) (tree string, conflicts []string, err error) {
	if err := checkRevisions(ourCommit, theirCommit); err != nil {
		return "", nil, err
	}
	output, err := m.runGit(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ourCommit,
		theirCommit)
	fields := strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
	if len(fields) == 0 || err != nil && !isExitStatusOne(err) {
		return "", nil, fmt.Errorf("merge %s into %s: %w", theirCommit, ourCommit, err)
	}
	if len(fields) > 1 {
		conflicts = fields[1:]
	}
	return fields[0], conflicts, nil
}

// CommitSpec describes a commit to create. Equal values give the same ID.
type CommitSpec struct {
	Tree    string
	Parents []string
	Message string
	// Author is "Name <mail>", and is the committer too.
	Author string
	// When defaults to the current time.
	When time.Time
}

// CreateCommit creates a commit without updating any ref.
func (m *Mirror) CreateCommit(ctx context.Context, spec CommitSpec) (string, error) {
	if err := checkRevisions(append([]string{spec.Tree}, spec.Parents...)...); err != nil {
		return "", err
	}
	name, email, _ := strings.Cut(strings.TrimSpace(spec.Author), "<")
	email, hasClosingBracket := strings.CutSuffix(email, ">")
	name = strings.TrimSpace(name)
	if !hasClosingBracket || name == "" {
		return "", fmt.Errorf("the commit author %q must have the form Name <mail>", spec.Author)
	}
	if spec.When.IsZero() {
		spec.When = time.Now()
	}
	args := []string{"commit-tree", spec.Tree + "^{tree}"}
	for _, parent := range spec.Parents {
		args = append(args, "-p", parent)
	}
	cmd := m.newCommand(ctx, args...)
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		cmd.Env = append(cmd.Env, role+"_NAME="+name, role+"_EMAIL="+email,
			fmt.Sprintf("%s_DATE=@%d +0000", role, spec.When.Unix()))
	}
	cmd.Stdin = strings.NewReader(strings.TrimSpace(strings.ReplaceAll(spec.Message, "\x00", "")) + "\n")
	output, err := runCommand(ctx, cmd)
	return strings.TrimSpace(output), err
}
