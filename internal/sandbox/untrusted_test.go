package sandbox_test

import (
	"context"
	"encoding/gob"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/wire"
	"samovar/internal/testkit/sandboxtest"
)

// maliciousGuest is a guest that sends the same response to every request after OpInit.
type maliciousGuest func(w io.Writer)

func (maliciousGuest) Name() string { return "malicious" }

func (response maliciousGuest) Start(context.Context, sandbox.Spec) (io.ReadWriteCloser, error) {
	host, guest := net.Pipe()
	session, err := yamux.Server(guest, wire.NewMuxConfig())
	go func() {
		for {
			stream, err := session.Accept()
			if err != nil {
				return
			}
			var req wire.Request
			if gob.NewDecoder(stream).Decode(&req) == nil && req.Op != wire.OpInit {
				response(stream)
			}
			_ = wire.Send(stream, wire.FrameDone, nil)
		}
	}()
	return host, err
}

func newGuestReportingFiles(files ...string) maliciousGuest {
	return func(w io.Writer) {
		for _, file := range files {
			_ = wire.Send(w, wire.FrameFile, []byte(file))
		}
	}
}

func TestListChanges_RejectsInvalidGuestResponses(t *testing.T) {
	changes := func(guest maliciousGuest) error {
		_, err := sandboxtest.Open(t, guest, sandbox.Spec{}).ListChanges(t.Context(), nil, 10)
		return err
	}
	require.NoError(t, changes(newGuestReportingFiles("100644 a", "0 b")))
	for _, files := range [][]string{
		{"100644 ../a"}, {"100644 /a"}, {"100644 a//b"}, {"100644 .git/config"}, {"100644 a/.GIT/config"},
		{"100644 a\x00b"}, {"100644 "},
		{"160000 a"}, {"104755 a"}, {"a"}, {"100644 a", "0 a"},
	} {
		require.ErrorContains(t, changes(newGuestReportingFiles(files...)), "invalid response", files)
	}
	require.ErrorIs(t, changes(func(w io.Writer) {
		newGuestReportingFiles("100644 a")(w)
		_ = wire.Send(w, wire.FrameData, make([]byte, 11))
	}), sandbox.ErrTooLarge)
	require.ErrorContains(t,
		changes(func(w io.Writer) { _, _ = w.Write([]byte{byte(wire.FrameData), 255, 255, 255, 255}) }),
		"over the limit")
}

func TestInstance_RejectsInvalidGuestResponses(t *testing.T) {
	openWithResponse := func(kind wire.FrameKind, text string) *sandbox.Instance {
		return sandboxtest.Open(t, maliciousGuest(func(w io.Writer) { _ = wire.Send(w, kind, []byte(text)) }),
			sandbox.Spec{})
	}
	_, err := openWithResponse(wire.FrameData, "eleven bytes").ReadFile(t.Context(), "a", 10)
	require.ErrorIs(t, err, sandbox.ErrTooLarge)
	_, err = openWithResponse(wire.FrameDone, "192.0.2.1:80").Listen(t.Context())
	require.ErrorContains(t, err, "invalid response")
	_, err = openWithResponse(wire.FrameDone, "fine").Run(t.Context(), sandbox.Command{Args: []string{"true"}})
	require.ErrorContains(t, err, "invalid response")
	err = openWithResponse(wire.FrameFailed, strings.Repeat("x", 5000)).WriteFile(t.Context(), "a", nil)
	require.Len(t, err.Error(), 1000)

	ctx, cancel := context.WithCancel(t.Context())
	silentInstance := sandboxtest.Open(t, maliciousGuest(func(io.Writer) { cancel(); <-t.Context().Done() }),
		sandbox.Spec{})
	require.ErrorIs(t, silentInstance.WriteFile(ctx, "a", nil), context.Canceled)
}
