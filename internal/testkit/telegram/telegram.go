// Package telegram is a mock of Telegram's Bot API. It enforces the documented limits, keeps updates until a poll
// confirms them, and fails on request.
package telegram

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Token is the only token that the server takes.
const Token = "4242:stand-in-secret-of-the-bot"

// Fields are the JSON fields of a Bot API object.
type Fields = map[string]any

// Entity formats a range of a message.
type Entity struct {
	Type, URL      string
	Offset, Length int
}

// Message is the current state of a message that the bot has sent.
type Message struct {
	ID       int64 `json:"message_id"`
	Chat     int64 `json:"chat_id"`
	Text     string
	Entities []Entity
	IsSilent bool `json:"disable_notification"`
	Markup   struct {
		Rows [][]struct {
			Text string
			Data string `json:"callback_data"`
		} `json:"inline_keyboard"`
	} `json:"reply_markup"`
}

// FindButtonData returns the data of the button whose label begins so, or "".
func (m Message) FindButtonData(label string) string {
	for _, button := range slices.Concat(m.Markup.Rows...) {
		if strings.HasPrefix(button.Text, label) {
			return button.Data
		}
	}
	return ""
}

// Fault is an error to answer with.
type Fault struct {
	Code, RetryAfter int
	Description      string
}

// Server is a running mock.
type Server struct {
	URL  string
	http *httptest.Server

	mu sync.Mutex
	// history has every update; those from confirmed on are still to be delivered.
	history   []Fields
	confirmed int
	lastID    int64
	sent      []Message
	files     map[string][]byte
	fault     func(method string) *Fault
}

// Start serves on a loopback port.
func Start() *Server {
	s := &Server{files: map[string][]byte{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{bot}/{method}", s.serve)
	mux.HandleFunc("GET /file/bot"+Token+"/photos/{id}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, _ = w.Write(s.files[r.PathValue("id")])
	})
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// SetFault has each call answered with the fault that f returns, unless that is nil. A nil f ends the faults.
func (s *Server) SetFault(f func(method string) *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// DeliverMessage delivers a message from a user's private chat. The fields add to the usual ones, or replace them.
func (s *Server) DeliverMessage(user int64, fields Fields) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	message := Fields{
		"message_id": s.lastID, "date": time.Now().Unix(), "from": Fields{"id": user},
		"chat": Fields{"id": user, "type": "private"},
	}
	maps.Copy(message, fields)
	s.history = append(s.history, Fields{"update_id": len(s.history) + 1, "message": message})
}

// DeliverCallback delivers a press of the button with this data.
func (s *Server) DeliverCallback(user int64, data string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, Fields{"update_id": len(s.history) + 1, "callback_query": Fields{
		"id": fmt.Sprint(len(s.history)), "from": Fields{"id": user}, "data": data,
		"message": Fields{"chat": Fields{"id": user, "type": "private"}},
	}})
}

// StorePhoto stores a picture, and returns the "photo" field of a message that carries it.
func (s *Server) StorePhoto(data []byte) []Fields {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := fmt.Sprint("file", len(s.files))
	s.files[id] = data
	return []Fields{{"file_id": "thumbnail", "width": 90}, {"file_id": id, "width": 1280, "file_size": len(data)}}
}

// Redeliver makes the next poll return every update again.
func (s *Server) Redeliver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed = 0
}

// ListSentMessages returns the bot's messages in a chat.
func (s *Server) ListSentMessages(chat int64) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.sent), func(m Message) bool { return m.Chat != chat })
}
