package reconcile

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

const (
	resyncInterval = 15 * time.Minute
	// pollOverlap is how far each poll overlaps the last, because a change is timestamped before it is visible.
	pollOverlap = 3 * time.Second
	// timestampSettleTime is the age at which no further change can share a timestamp, which has whole seconds.
	timestampSettleTime = 2 * time.Second
	maxPollBackoff      = 30 * time.Second
)

// PollStats counts this process's polls.
type PollStats struct {
	Polls, Failures int64
	LastSuccess     time.Time
	// Error is the error of the last poll, or "".
	Error string
}

// Stats returns the counts so far.
func (c *Controller) Stats() PollStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

func (c *Controller) recordPoll(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Polls++
	if err != nil {
		c.stats.Failures, c.stats.Error = c.stats.Failures+1, err.Error()
	} else {
		c.stats.LastSuccess, c.stats.Error = time.Now(), ""
	}
}

// RunPollLoop enqueues the threads that changed on the forge, and all open threads every resyncInterval, until ctx
// ends. One process at a time runs it.
func (c *Controller) RunPollLoop(ctx context.Context) {
	p := poller{Controller: c, hashSeed: maphash.MakeSeed()}
	errorLogger := loopErrorLogger{log: c.Log, operation: "polling"}
	interval := c.Config.Forge.PollInterval
	backoff := clock.Backoff{Initial: time.Second, Max: max(maxPollBackoff, interval)}
	for failureCount := 0; ; {
		err := p.poll(ctx)
		c.recordPoll(err)
		errorLogger.logResult(ctx, err)
		delay := interval
		if err == nil {
			failureCount = 0
		} else {
			delay = max(backoff.GetDelay(failureCount), getForgeRetryAfter(err))
			failureCount++
		}
		if !clock.Sleep(ctx, delay) {
			return
		}
	}
}

type poller struct {
	*Controller
	lastResync time.Time
	// cursor is the time of the last listing, on the forge's clock.
	cursor        time.Time
	searchByOwner bool
	hashSeed      maphash.Seed
	lastListed    map[thread.Ref]listedState
}

// listedState is a thread's state in a listing. A thread is enqueued when it changes.
type listedState struct {
	hash uint64
	// isSettled is true if the thread's timestamp is older than timestampSettleTime.
	isSettled bool
}

func (p *poller) poll(ctx context.Context) error {
	if time.Since(p.lastResync) > resyncInterval {
		openListing, err := p.resync(ctx)
		if err == nil {
			p.lastResync, p.cursor, p.searchByOwner = time.Now(), openListing.Date, openListing.SearchByOwner
		}
		return err
	}
	changedListing, err := p.Loader.ListChangedThreads(ctx, p.cursor.Add(-pollOverlap), p.searchByOwner)
	if err != nil || changedListing.Date.IsZero() {
		return err
	}
	if changedListing.Date.Before(p.cursor.Add(-pollOverlap)) {
		p.lastResync = time.Time{} // The forge's clock was set back, so the search has missed the changes since.
	}
	var dirtyRefs []thread.Ref
	var possibleEchoes []forge.Issue
	listedStates := map[thread.Ref]listedState{}
	for _, issue := range changedListing.Issues {
		fields := fmt.Sprint(issue.Updated.Unix(), issue.Comments, issue.State, issue.Labels, issue.Assignees,
			issue.Assets, issue.Title, issue.Body)
		ref := getRef(issue)
		state := listedState{
			maphash.String(p.hashSeed, fields), changedListing.Date.Sub(issue.Updated) >= timestampSettleTime,
		}
		listedStates[ref] = state
		if state == p.lastListed[ref] {
			continue
		}
		row, err := p.Store.GetThread(ctx, ref)
		switch {
		case err != nil:
			return err
		case !state.isSettled && p.isBeingPublished(issue, row):
			// Its worker is still writing. Its state changes again when the timestamp has settled.
		case mayBeEcho(issue, row):
			possibleEchoes = append(possibleEchoes, issue)
		default:
			dirtyRefs = append(dirtyRefs, ref)
		}
	}
	if err := errors.Join(p.Enqueue(ctx, dirtyRefs...), p.enqueueUnlessEcho(ctx, possibleEchoes)); err != nil {
		return err
	}
	p.lastListed, p.cursor = listedStates, changedListing.Date
	return nil
}

// isBeingPublished reports whether listed is a pull request of Samovar's that was never evaluated, or that has a
// pending step without an agent.
func (p *poller) isBeingPublished(listedIssue forge.Issue, row store.Thread) bool {
	isOwnPull := listedIssue.PullRequest != nil && listedIssue.User.ID == p.Loader.Implementer.ID
	return isOwnPull && (row.WaitingOn == "" || row.PendingKey != "" && row.Queue == store.QueueNotices)
}

func getRef(issue forge.Issue) thread.Ref {
	return thread.Ref{Repo: issue.Repository.FullName, Number: issue.Number}
}

// resync enqueues every open thread, and every thread that was open at its last evaluation.
func (c *Controller) resync(ctx context.Context) (snapshot.Listing, error) {
	repos, err := c.Loader.ListRepositories(ctx)
	if err != nil {
		return snapshot.Listing{}, err
	}
	openListing, err := c.Loader.ListOpenThreads(ctx, repos)
	if err != nil {
		return openListing, err
	}
	storedThreads, err := c.Store.ListOpenThreads(ctx)
	if err != nil {
		return openListing, err
	}
	dirtyRefs := map[thread.Ref]bool{}
	for _, t := range storedThreads {
		dirtyRefs[t.Ref] = true
	}
	for _, issue := range openListing.Issues {
		if snapshot.IsListingComplete(issue) {
			// In an old repository most issues are ignored, which the listing alone shows.
			snap, err := c.Loader.LoadListed(ctx, issue)
			if err == nil && thread.Next(snap).WaitingOn == thread.WaitingIgnored {
				continue
			}
		}
		dirtyRefs[getRef(issue)] = true
	}
	return openListing, c.Enqueue(ctx, slices.Collect(maps.Keys(dirtyRefs))...)
}
