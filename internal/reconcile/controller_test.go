package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func TestEvaluateWithTimeout_RepeatsSlowEvaluationOnceInBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		evaluationCount := 0
		controller := NewController(nil, nil, nil, nil, func(context.Context, thread.Ref, func()) {
			time.Sleep(time.Minute)
			evaluationCount++
		})
		start := time.Now()
		for range 3 {
			controller.evaluateWithTimeout(t.Context(), thread.Ref{Repo: "acme/shop", Number: 1}, time.Second)
		}
		require.Equal(t, time.Second, time.Since(start), "only the first claim waits, until the timeout")
		<-controller.dispatchTrigger
		require.Equal(t, 2, evaluationCount)
		require.Empty(t, controller.reclaimed)
	})
}

func TestErrorLogLimiter_SuppressesRepeatsWithinInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter errorLogLimiter
		require.True(t, limiter.allow("timeout"))
		require.False(t, limiter.allow("timeout"))
		require.True(t, limiter.allow("refused"))
		time.Sleep(logRepeatInterval + time.Second)
		require.True(t, limiter.allow("timeout"))
	})
}
