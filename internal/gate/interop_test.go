//go:build interop

package gate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
)

func TestInteropMeasureBaseline_CountsGoTestsWithoutVerboseFlag(t *testing.T) {
	t.Parallel()
	const header = "package m\nimport \"testing\"\n"
	f := newFixture(t, fileContents{
		"go.mod": "module m\ngo 1.22\n", "m.go": "package m\nconst N = 1\n",
		"m_test.go": header + "func TestOld(*testing.T) {}\n",
	}, "go test -vet=off ./...")
	report, err := f.gates.MeasureBaseline(t.Context(), f.newRequest(""))
	require.NoError(t, err)
	require.Nil(t, report.Failure)
	require.Equal(t, &evidence.TestCounts{Passed: 1}, report.Before)
}
