package guest

import (
	"io"
	"net"
)

func (s *server) listen(call *call) error {
	listener, err := net.Listen("tcp", call.Address)
	if err != nil {
		return err
	}
	defer listener.Close()
	address := listener.Addr().String()
	s.ports.Store(address, listener)
	defer s.ports.Delete(address)
	if err := call.sendResult(address); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, call.input)
	return nil
}

func (s *server) accept(call *call) error {
	l, ok := s.ports.Load(call.Address)
	if !ok {
		return net.ErrClosed
	}
	conn, err := l.(net.Listener).Accept()
	if err != nil {
		return err
	}
	spliceConnection(call, conn.(*net.TCPConn))
	return nil
}

func dial(call *call) error {
	conn, err := net.Dial("tcp", call.Address)
	if err != nil {
		return err
	}
	spliceConnection(call, conn.(*net.TCPConn))
	return nil
}

// spliceConnection copies between conn and the rest of the call's stream.
func spliceConnection(call *call, conn *net.TCPConn) {
	defer conn.Close()
	_ = call.sendResult("")
	receiveDone := make(chan struct{})
	go func() {
		defer close(receiveDone)
		_, _ = io.Copy(conn, call.input)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, call.input) // so that the host never blocks in a write
	}()
	_, _ = io.Copy(call.stream, conn)
	_ = call.stream.Close()
	<-receiveDone
}
