package guest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDescribeExcess_ReservesSpaceOnSmallDisk(t *testing.T) {
	for _, test := range []struct {
		usedMB, freeMB int64
		isAllowed      bool
	}{
		{usedMB: 9000, freeMB: 3000, isAllowed: true},
		{usedMB: 11000, freeMB: 50000},
		{usedMB: 3000, freeMB: 2000},
		{usedMB: 300, freeMB: 200},
		{usedMB: 200, freeMB: 300, isAllowed: true},
		{usedMB: 10, freeMB: 0, isAllowed: true}, // something else has filled the disk
	} {
		monitor := diskMonitor{limitBytes: 10240 << 20, freeBytes: test.freeMB << 20}
		require.Equal(t, test.isAllowed, monitor.describeExcess(test.usedMB<<20) == "", "%+v", test)
	}
}
