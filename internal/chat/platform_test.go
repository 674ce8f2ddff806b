package chat

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/chat/telegram/botapi"
)

func TestRunLoop_WaitsForLongerOfBackoffAndRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limitErr := &botapi.Error{Code: 429}
		limitErr.Parameters.RetryAfter = 30
		results := []error{fmt.Errorf("send: %w", limitErr), errors.New("timeout"), nil}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		startedAt := time.Now()
		var callTimes []time.Duration
		RunLoop(ctx, slog.New(slog.DiscardHandler), "sending", func(context.Context) error {
			callTimes = append(callTimes, time.Since(startedAt))
			if len(callTimes) == len(results) {
				cancel()
			}
			return results[len(callTimes)-1]
		})
		require.Equal(t, []time.Duration{0, 30 * time.Second, 32 * time.Second}, callTimes)
	})
}
