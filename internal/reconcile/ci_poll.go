package reconcile

import (
	"cmp"
	"context"
	"maps"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/thread"
)

// The interval between checks is the time since a pull request last changed, divided by one of these divisors. After
// ten idle minutes, its base and any CI that blocks it are checked once a minute, and other CI every five.
const (
	urgentIntervalDivisor = 10
	idleIntervalDivisor   = 2
	// minIdlePolls is the least interval, in poll intervals, for CI that blocks nothing.
	minIdlePolls = 6
)

// checkTimes records when the CI and the base branch of a pull request were last fetched.
type checkTimes struct{ ci, base time.Time }

// RunCIPollLoop polls Samovar's open pull requests for the changes that raise no event, CI statuses and pushes to the
// base branch, until ctx ends. One process at a time runs it.
func (c *Controller) RunCIPollLoop(ctx context.Context) {
	errorLogger := loopErrorLogger{log: c.Log, operation: "checking CI"}
	lastChecks := map[thread.Ref]checkTimes{}
	backoff := clock.Backoff{Initial: max(c.Config.Forge.PollInterval, time.Second), Max: maxPollBackoff}
	for failureCount := 0; clock.Sleep(ctx, backoff.GetDelay(failureCount)); {
		var err error
		lastChecks, err = c.pollCI(ctx, lastChecks)
		if isForgeUnavailable(err) {
			failureCount++
		} else {
			failureCount = 0
		}
		// RunPollLoop logs authentication errors.
		if !forge.IsAuth(err) {
			errorLogger.logResult(ctx, err)
		}
	}
}

// pollCI enqueues the pull requests whose CI fingerprint has changed, and returns the successor of previous.
func (c *Controller) pollCI(
	ctx context.Context, previousTimes map[thread.Ref]checkTimes,
) (map[thread.Ref]checkTimes, error) {
	pulls, err := c.Store.ListCIPolledThreads(ctx)
	if err != nil {
		return previousTimes, err
	}
	currentTimes, checker := map[thread.Ref]checkTimes{}, fingerprintChecker{c, map[branchKey]string{}}
	for _, pull := range pulls {
		pullTimes, found := previousTimes[pull.Ref]
		if !found {
			pullTimes = checkTimes{time.Now(), time.Now()} // An evaluation has just saved the fingerprint.
		}
		hasChanged, checkErr := checker.hasChanged(ctx, pull, &pullTimes)
		currentTimes[pull.Ref] = pullTimes
		if isForgeUnavailable(checkErr) {
			maps.Copy(previousTimes, currentTimes)
			return previousTimes, checkErr
		}
		// An evaluation determines the state of a pull request that cannot be read.
		if checkErr != nil || hasChanged {
			err = cmp.Or(err, c.Enqueue(ctx, pull.Ref))
		}
	}
	return currentTimes, err
}

type branchKey struct{ repo, branch string }

// fingerprintChecker serves one pass over the pull requests, in which it fetches each base branch once.
type fingerprintChecker struct {
	*Controller
	tips map[branchKey]string
}

// hasChanged makes the checks on pull whose intervals have elapsed, and updates times.
func (c fingerprintChecker) hasChanged(ctx context.Context, pull store.Thread, pullTimes *checkTimes) (bool, error) {
	fingerprint, ok := snapshot.ParseCIFingerprint(pull.CIFingerprint)
	if pull.Working || !ok {
		return false, nil
	}
	idleTime := time.Since(pull.Changed)
	if time.Since(pullTimes.base) >= idleTime/urgentIntervalDivisor {
		pullTimes.base = time.Now()
		if tip, err := c.fetchTip(ctx, branchKey{pull.Repo, fingerprint.BaseBranch}); err != nil ||
			tip != fingerprint.Base {
			return true, err
		}
	}
	interval := max(idleTime/idleIntervalDivisor, minIdlePolls*c.Config.Forge.PollInterval)
	if fingerprint.IsBlockedOnCI {
		interval = idleTime / urgentIntervalDivisor
	}
	if time.Since(pullTimes.ci) < interval {
		return false, nil
	}
	pullTimes.ci = time.Now()
	return c.Loader.HasCIChanged(ctx, pull.Repo, fingerprint)
}

func (c fingerprintChecker) fetchTip(ctx context.Context, key branchKey) (string, error) {
	if c.tips[key] != "" {
		return c.tips[key], nil
	}
	branch, err := c.Loader.Implementer.GetBranch(ctx, key.repo, key.branch)
	c.tips[key] = branch.Commit.ID
	return branch.Commit.ID, err
}

func isForgeUnavailable(err error) bool { return forge.IsTransient(err) || forge.IsAuth(err) }
