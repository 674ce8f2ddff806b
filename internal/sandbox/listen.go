package sandbox

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"samovar/internal/sandbox/wire"
)

// Listen opens a free port on the sandbox's loopback, whose connections arrive on
// the host. The context bounds the call only.
func (i *Instance) Listen(ctx context.Context) (net.Listener, error) {
	return i.listen(ctx, "127.0.0.1:0")
}

func (i *Instance) listen(ctx context.Context, address string) (net.Listener, error) {
	op, err := i.beginOperation(ctx, wire.Request{Op: wire.OpListen, Address: address})
	if err != nil {
		return nil, err
	}
	boundAddress, err := op.readResult(nil)
	if err != nil {
		op.closeStream()
		return nil, err
	}
	addr, err := netip.ParseAddrPort(boundAddress)
	if err != nil || !addr.Addr().IsLoopback() {
		op.closeStream()
		return nil, errProtocol
	}
	op.detachContext()
	l := &listener{instance: i, control: op, addr: addr, slots: make(chan struct{}, maxConnections)}
	l.openCtx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return l, nil
}

// maxConnections bounds the host's open connections for one port. Further ones wait in the sandbox's backlog.
const maxConnections = 256

type listener struct {
	instance *Instance
	control  *operation
	addr     netip.AddrPort
	slots    chan struct{}
	openCtx  context.Context
	cancel   func()
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.openCtx.Done():
		return nil, net.ErrClosed
	}
	c, err := l.instance.connect(l.openCtx, wire.OpAccept, l.addr.String(), func() { <-l.slots })
	if err != nil {
		<-l.slots
		return nil, net.ErrClosed
	}
	return c, nil
}

func (l *listener) Close() error {
	l.cancel()
	l.control.closeStream()
	return nil
}

// ListenAt opens another port in the same sandbox, at a fixed loopback address.
func (l *listener) ListenAt(ctx context.Context, address string) (net.Listener, error) {
	return l.instance.listen(ctx, address)
}

// DialInside connects to a service in the same sandbox.
func (l *listener) DialInside(ctx context.Context, address string) (net.Conn, error) {
	return l.instance.connect(ctx, wire.OpDial, address, func() {})
}

func (i *Instance) connect(ctx context.Context, op wire.Op, address string, onClose func()) (net.Conn, error) {
	x, err := i.beginOperation(ctx, wire.Request{Op: op, Address: address})
	if err != nil {
		return nil, err
	}
	if _, err := x.readResult(nil); err != nil {
		x.closeStream()
		return nil, err
	}
	x.detachContext()
	return &conn{Stream: x.Stream, onClose: onClose}, nil
}

// conn creates a stream close like a TCP connection: a stream's own Close ends only its writing half.
type conn struct {
	*yamux.Stream
	closed  atomic.Bool
	onClose func()
}

func (c *conn) CloseWrite() error { return c.Stream.Close() }

func (c *conn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Stream.Read(p)
}

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.onClose()
	_ = c.SetReadDeadline(time.Now())
	return c.Stream.Close()
}
