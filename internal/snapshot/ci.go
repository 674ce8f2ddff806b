package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"samovar/internal/thread"
)

// addCI adds the statuses of the head and, if it has none or a failing one, those of the base and of mergeBase.
func (l *Loader) addCI(ctx context.Context, repo string, pull *thread.Pull, mergeBase string) (err error) {
	if pull.CI, err = l.fetchCIStatuses(ctx, repo, pull.Head); err != nil {
		return err
	}
	if len(pull.CI) > 0 && !hasFailingStatus(pull.CI) {
		return nil
	}
	if pull.BaseCI, err = l.fetchCIStatuses(ctx, repo, pull.Base); err != nil {
		return err
	}
	if mergeBase == pull.Base || mergeBase == "" {
		return nil
	}
	// The branch inherits the failures of its merge base, even after they are fixed on the base branch.
	mergeBaseCI, err := l.fetchCIStatuses(ctx, repo, mergeBase)
	pull.BaseCI = append(pull.BaseCI, mergeBaseCI...)
	return err
}

func hasFailingStatus(ci []thread.CIStatus) bool {
	return slices.ContainsFunc(ci, func(c thread.CIStatus) bool { return c.Failed })
}

func (l *Loader) fetchCIStatuses(ctx context.Context, repo, commit string) ([]thread.CIStatus, error) {
	statuses, err := l.threads.ListStatuses(ctx, repo, commit)
	var allStatuses []thread.CIStatus
	for _, c := range statuses {
		allStatuses = append(allStatuses, thread.CIStatus{
			Context: c.Context, Description: c.Description, URL: c.TargetURL, Pending: c.Pending(), Failed: c.Failed(),
		})
	}
	slices.SortFunc(allStatuses, func(a, b thread.CIStatus) int { return cmp.Compare(a.Context, b.Context) })
	return allStatuses, err
}

// CIFingerprint is the state of a pull request of Samovar's that can change without an event: the CI statuses of its
// head, and the tip of its base branch. A push to the head raises an event.
type CIFingerprint struct {
	Head       string `json:"Head"`
	CI         string `json:"CI"`
	BaseBranch string `json:"BaseBranch"`
	Base       string `json:"Base"`
	// IsBlockedOnCI is true if the pull request waits for CI to finish or to pass.
	IsBlockedOnCI bool `json:"Held"`
}

// EncodeCIFingerprint returns a thread's [CIFingerprint] as it is stored, or "" if it has none.
func EncodeCIFingerprint(snap *thread.Snapshot, waitingOn thread.WaitingOn) string {
	p := snap.Pull
	if p == nil || p.Origin == nil {
		return ""
	}
	return fmt.Sprint(p.Head, " ", hashCIStatuses(p.CI), " ", p.BaseBranch, " ", p.Base, " ",
		waitingOn == thread.WaitingOnExternal || hasFailingStatus(p.CI))
}

// ParseCIFingerprint reads what [EncodeCIFingerprint] returned.
func ParseCIFingerprint(storedFingerprint string) (p CIFingerprint, ok bool) {
	_, err := fmt.Sscan(storedFingerprint, &p.Head, &p.CI, &p.BaseBranch, &p.Base, &p.IsBlockedOnCI)
	return p, err == nil
}

// HasCIChanged fetches the CI statuses of p.Head and reports whether they differ from p.CI.
func (l *Loader) HasCIChanged(ctx context.Context, repo string, p CIFingerprint) (bool, error) {
	ci, err := l.fetchCIStatuses(ctx, repo, p.Head)
	return hashCIStatuses(ci) != p.CI, err
}

func hashCIStatuses(ci []thread.CIStatus) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, ci)))
}
