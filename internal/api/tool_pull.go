package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"samovar/internal/forge"
	"samovar/internal/publish"
	"samovar/internal/snapshot"
	"samovar/internal/text"
	"samovar/internal/thread"
	"samovar/internal/tool"
)

type pullArgs struct {
	Repo  string `json:"repo" jsonschema:"owner/name"`
	Head  string `json:"head" jsonschema:"the branch that you pushed to this repository"`
	Title string `json:"title"`
	Body  string `json:"body" jsonschema:"Markdown: what changed and how it was tested; the line that closes the issue is added"`
	Base  string `json:"base,omitempty" jsonschema:"default: the repository's base branch"`
	Draft *bool  `json:"draft,omitempty" jsonschema:"default: true"`
	Issue int64  `json:"issue,omitempty" jsonschema:"the approved issue; default: N from a branch named .../issue-N-..., else from the body"`
}

// PullResult is what gitea_create_pull_request returns.
type PullResult struct {
	Number int64       `json:"number"`
	URL    string      `json:"url"`
	Issue  int64       `json:"issue"`
	Base   string      `json:"base"`
	Draft  bool        `json:"draft"`
	State  forge.State `json:"state"`
}

func (t toolHandlers) createPullRequest(ctx context.Context, args pullArgs) (any, error) {
	r, err := t.getPermittedRepository(ctx, ToolPull, args.Repo)
	if err != nil {
		return nil, err
	}
	if err := args.normalize(r); err != nil {
		return nil, err
	}
	var pull forge.Pull
	err = t.withThread(ctx, thread.Ref{Repo: r.FullName, Number: args.Issue},
		func(ctx context.Context, writer publish.ThreadWriter) (err error) {
			pull, err = t.findOrCreatePull(ctx, r, writer, args)
			return err
		})
	return PullResult{pull.Number, pull.HTMLURL, args.Issue, pull.Base.Ref, pull.Draft, pull.State}, err
}

// normalize validates the arguments and fills in the defaults.
func (a *pullArgs) normalize(r snapshot.Repository) (err error) {
	if owner, branch, isQualified := strings.Cut(a.Head, ":"); isQualified && strings.EqualFold(owner, r.Owner.Login) {
		a.Head = branch
	}
	a.Head, a.Base = strings.TrimPrefix(a.Head, "refs/heads/"),
		cmp.Or(strings.TrimPrefix(a.Base, "refs/heads/"), r.BaseBranch)
	switch {
	case !isBranchName(a.Head):
		err = fmt.Errorf("head must name a branch of %s itself, not %.100q", r.FullName, a.Head)
	case !isBranchName(a.Base):
		err = fmt.Errorf("base must name a branch, not %.100q", a.Base)
	case a.Head == a.Base || a.Head == r.BaseBranch || a.Head == r.DefaultBranch:
		err = fmt.Errorf("head is %s, a base branch; push the change to a branch of its own", a.Head)
	case strings.TrimSpace(publish.TrimDraftPrefix(a.Title)) == "":
		err = errors.New("title is empty")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", tool.ErrInvalidArguments, err)
	}
	if err := checkLength(a.Body); err != nil {
		return err
	}
	a.Issue, err = a.findIssueNumber()
	return err
}

func isBranchName(name string) bool {
	return name != "" && len(name) <= 255 && !strings.Contains(name, "..") &&
		!strings.ContainsAny(name, ":~^?*[\\ \t\r\n")
}

const closingKeywords = `(?:clos(?:e|es|ed)|fix(?:|es|ed)|resolv(?:e|es|ed)):?[ \t]+`

var (
	closingReferencePattern = regexp.MustCompile(`(?i)\b` + closingKeywords + `#(\d+)\b`)
	anyReferencePattern     = regexp.MustCompile(`(?:^|[\s(\[])#(\d+)\b`)
)

// findIssueNumber finds the one issue that a pull request is for.
func (a *pullArgs) findIssueNumber() (int64, error) {
	inBranch := thread.ParseIssueNumber(a.Head)
	if a.Issue != 0 && inBranch != 0 && a.Issue != inBranch {
		return 0, fmt.Errorf("%w: issue is %d, but the branch %s is named for issue %d", tool.ErrInvalidArguments,
			a.Issue, a.Head, inBranch)
	}
	numbers := []int64{cmp.Or(a.Issue, inBranch)}
	if numbers[0] == 0 {
		visibleText := text.ExtractProse(a.Body)
		numbers = findReferences(closingReferencePattern, visibleText)
		if len(numbers) == 0 {
			numbers = findReferences(anyReferencePattern, visibleText)
		}
	}
	if len(numbers) != 1 || numbers[0] < 1 {
		return 0, errors.New("a pull request needs one approved issue, " +
			"and neither the branch's name nor the body names exactly one: pass its number as issue")
	}
	return numbers[0], nil
}

func findReferences(pattern *regexp.Regexp, body string) []int64 {
	var numbers []int64
	for _, match := range pattern.FindAllStringSubmatch(body, -1) {
		number, _ := strconv.ParseInt(match[1], 10, 64)
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// findOrCreatePull returns the issue's pull request from this branch, and opens it if there is none.
func (t toolHandlers) findOrCreatePull(
	ctx context.Context, r snapshot.Repository, writer publish.ThreadWriter, args pullArgs,
) (forge.Pull, error) {
	snap := writer.Thread
	if snap.Pull != nil {
		return forge.Pull{}, fmt.Errorf("%s is a pull request; pass the number of the approved issue as issue",
			snap.Ref)
	}
	decision := thread.Next(snap)
	if decision.Status == thread.StatusPRReady {
		// It may have been merged by now, and its branch deleted.
		pull, err := t.Loader.Implementer.GetPull(ctx, snap.Repo,
			thread.FindLastBotComment(snap, thread.MarkerPRReady).Pull)
		if err == nil && pull.Head.Label != args.Head {
			err = fmt.Errorf("%s already has pull request #%d from the branch %s (%s)", snap.Ref, pull.Number,
				pull.Head.Label, decision.Reason)
		}
		return pull, err
	}
	if err := t.requireApproval(snap, decision); err != nil {
		return forge.Pull{}, err
	}
	openPulls, err := t.listOpenPulls(ctx, snap.Repo)
	if err != nil {
		return forge.Pull{}, err
	}
	if i := slices.IndexFunc(openPulls, func(p forge.Pull) bool { return p.HeadBranch() == args.Head }); i >= 0 {
		if t.findIssueOfPull(r, openPulls[i]) != snap.Number {
			return openPulls[i],
				fmt.Errorf("the branch %s belongs to pull request #%d, which %s did not open for this issue; "+
					"use another branch", args.Head, openPulls[i].Number, t.Loader.Implementer.Login)
		}
		return t.closeDuplicatePulls(ctx, writer, openPulls[i])
	}
	if err := t.checkBranches(ctx, snap.Repo, args); err != nil {
		return forge.Pull{}, err
	}
	pull, err := writer.NewWriter().OpenPull(ctx, snap.Repo, t.renderPull(r, snap, args))
	if err != nil {
		return pull, err
	}
	return t.closeDuplicatePulls(ctx, writer, pull)
}

// closeDuplicatePulls returns the oldest pull request from the branch of pull, and closes the others.
func (t toolHandlers) closeDuplicatePulls(
	ctx context.Context, writer publish.ThreadWriter, pull forge.Pull,
) (forge.Pull, error) {
	renderer := publish.NewRenderer(writer.Thread, t.Config.Language)
	return writer.NewWriter().CloseDuplicatePulls(ctx, writer.Thread.Repo, pull, renderer)
}

// requireApproval returns an error unless the issue's proposal is approved.
func (t toolHandlers) requireApproval(snap *thread.Snapshot, decision thread.Decision) error {
	if thread.MayOpenPull(snap, decision) {
		return nil
	}
	advice := []string{
		fmt.Sprintf("%s is not approved: its status is %s (%s)", snap.Ref, decision.Status, decision.Reason),
	}
	if decision.Status == thread.StatusNew && !snap.Closed {
		advice = append(advice, "Post a proposal with "+ToolComment+" and wait for a person to approve it")
	}
	return errors.New(strings.Join(append(advice, t.listWarnings()...), ". "))
}

// listOpenPulls lists a repository's open pull requests, newest first.
func (t toolHandlers) listOpenPulls(ctx context.Context, repo string) ([]forge.Pull, error) {
	openPulls, err := t.Loader.Implementer.ListPulls(ctx, repo, forge.Open)
	slices.SortFunc(openPulls, func(a, b forge.Pull) int { return cmp.Compare(b.Number, a.Number) })
	return openPulls, err
}

// findIssueOfPull returns the issue that the implementer opened pull for, or 0.
func (t toolHandlers) findIssueOfPull(r snapshot.Repository, pull forge.Pull) int64 {
	key := t.Loader.DeriveSigningKey(r)
	return t.Loader.BuildPolicy(r).FindIssueOfPull(key, pull.User.ID, pull.HeadBranch(), pull.Body)
}

// checkBranches returns a specific error where the forge would answer 404 or open an empty pull request.
func (t toolHandlers) checkBranches(ctx context.Context, repo string, args pullArgs) error {
	head, err := t.Loader.Implementer.GetBranch(ctx, repo, args.Head)
	if forge.IsNotFound(err) {
		return fmt.Errorf("%s has no branch %s; push it first", repo, args.Head)
	} else if err != nil {
		return err
	}
	base, err := t.Loader.Implementer.GetBranch(ctx, repo, args.Base)
	if forge.IsNotFound(err) {
		return fmt.Errorf("%s has no branch %s to use as the base", repo, args.Base)
	} else if err == nil && head.Commit.ID == base.Commit.ID {
		return fmt.Errorf("%s has nothing that %s lacks; commit the change and push again", args.Head, args.Base)
	}
	return err
}

func (t toolHandlers) renderPull(r snapshot.Repository, snap *thread.Snapshot, args pullArgs) forge.NewPull {
	title := t.Redactor.Redact(publish.SanitizeTitle(args.Title))
	if args.Draft == nil || *args.Draft {
		title = forge.DraftPrefix + title
	}
	// The agent's own closing line would otherwise appear, sanitized, below the generated one.
	ownLine := regexp.MustCompile(fmt.Sprintf(`(?im)^%s#%d\.?[ \t\r]*$`, closingKeywords, snap.Number))
	body := publish.NewRenderer(snap, t.Config.Language).RenderExternalPull(ownLine.ReplaceAllString(args.Body, ""),
		snap.Number)
	marker := thread.Marker{
		Kind: thread.MarkerPull, Key: thread.BuildExternalMarker(snap, thread.MarkerPull, args.Head).Key,
		Issue: snap.Number,
	}
	marker.Signature = thread.SignPull(t.Loader.DeriveSigningKey(r), snap.Number, args.Head)
	return forge.NewPull{
		Head: args.Head, Base: args.Base, Title: title, Body: marker.FormatComment(t.Redactor.Redact(body)),
	}
}
