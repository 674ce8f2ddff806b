package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"samovar/internal/clock"
	"samovar/internal/forge"
	"samovar/internal/llm"
	"samovar/internal/publish"
	"samovar/internal/thread"
)

const (
	// logRepeatInterval is how long a logged error is suppressed, however many threads have it.
	logRepeatInterval = 10 * time.Minute
	// minUnsavedBackoff is the least wait after an error that could not be saved.
	minUnsavedBackoff = 5 * time.Second
)

var threadBackoff = clock.Backoff{Initial: 500 * time.Millisecond, Max: 2 * time.Minute}

// errorLogLimiter suppresses error messages that were logged within logRepeatInterval.
type errorLogLimiter struct {
	mu       sync.Mutex
	loggedAt map[string]time.Time
}

// allow reports whether message may be logged now, and if so records it.
func (l *errorLogLimiter) allow(message string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.loggedAt, func(_ string, at time.Time) bool { return time.Since(at) > logRepeatInterval })
	if _, isLogged := l.loggedAt[message]; isLogged {
		return false
	}
	if l.loggedAt == nil {
		l.loggedAt = map[string]time.Time{}
	}
	l.loggedAt[message] = time.Now()
	return true
}

// runWithBackoff calls operation. It saves an error or a panic on the thread ref, which is then retried with backoff
// while other threads continue.
func (w *Worker) runWithBackoff(ctx context.Context, ref thread.Ref, operation func() error) {
	err := recoverPanic(operation)
	if err == nil || ctx.Err() != nil {
		return
	}
	if !publish.IsTransient(err) {
		w.Loader.InvalidateRepository(ref.Repo)
	}
	row, _ := w.Store.GetThread(ctx, ref)
	delay := max(threadBackoff.GetDelay(row.Failures), llm.GetRetryAfter(err), getForgeRetryAfter(err))
	message := w.Agent.Redactor.Redact(err.Error())
	if message != row.Error && w.logLimiter.allow(message) {
		w.Log.Warn("will try again", "thread", ref.String(), "error", message)
	}
	if err := w.Store.SaveFailure(ctx, ref, message, time.Now().Add(delay)); err != nil {
		// Without a saved backoff the thread would be dispatched again at once.
		clock.Sleep(ctx, max(delay, minUnsavedBackoff))
	}
}

func recoverPanic(operation func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic (a bug in Samovar): %v\n%s", value, debug.Stack())
		}
	}()
	return operation()
}

// getForgeRetryAfter returns the Retry-After duration of a forge error, or 0.
func getForgeRetryAfter(err error) time.Duration {
	if forgeErr, ok := errors.AsType[*forge.Error](err); ok {
		return forgeErr.RetryAfter
	}
	return 0
}

// loopErrorLogger logs the error of a repeated operation when it begins, changes and ends.
type loopErrorLogger struct {
	log       *slog.Logger
	operation string
	lastError string
}

func (l *loopErrorLogger) logResult(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && err.Error() != l.lastError:
		l.lastError = err.Error()
		l.log.Warn(l.operation+" failed; will try again", "error", err)
	case err == nil && l.lastError != "":
		l.lastError = ""
		l.log.Info(l.operation + " works again")
	}
}
