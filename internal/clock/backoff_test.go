package clock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/clock"
)

func TestBackoff_DoublesUpToMax(t *testing.T) {
	backoff := clock.Backoff{Initial: time.Second, Max: 5 * time.Second}
	for retryIndex, seconds := range map[int]int{0: 1, 1: 2, 2: 4, 3: 5, 1000: 5} {
		require.Equal(t, time.Duration(seconds)*time.Second, backoff.GetDelay(retryIndex))
	}
	require.Equal(t, time.Minute, clock.Backoff{Initial: time.Minute, Max: time.Second}.GetDelay(3))
}
