package text_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/text"
)

func TestBoundedBuffer_KeepsBothEndsForAnyWriteSize(t *testing.T) {
	const input = "abcdefghijklmnopqrstuvwxyz"
	for writeSize := 1; writeSize <= len(input); writeSize++ {
		for expected, buffer := range map[string]*text.BoundedBuffer{
			"abc\n[… 20 bytes cut …]\nxyz": text.NewBoundedBuffer(6),
			"ab\n[… 24 bytes cut …]\n":     {HeadBytes: 2},
			"\n[… 24 bytes cut …]\nyz":     {TailBytes: 2},
			input:                          text.NewBoundedBuffer(len(input)),
		} {
			for chunk := range slices.Chunk([]byte(input), writeSize) {
				_, _ = buffer.Write(chunk)
			}
			require.Equal(t, expected, buffer.String())
		}
	}
}
