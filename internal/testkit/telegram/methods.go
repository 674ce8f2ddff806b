package telegram

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
)

// call has the parameters of every method.
type call struct {
	Message
	Offset, Timeout int
	FileID          string `json:"file_id"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var c call
	var result any
	fault := &Fault{Code: http.StatusUnauthorized, Description: "Unauthorized"}
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		fault = newBadRequestFault(err.Error())
	} else if r.PathValue("bot") == "bot"+Token {
		result, fault = s.handleMethod(r.PathValue("method"), c)
	}
	deadline := time.Now().Add(time.Duration(c.Timeout) * time.Second)
	for updates, poll := result.([]Fields); poll && len(updates) == 0 && r.Context().Err() == nil &&
		time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		result, fault = s.handleMethod("getUpdates", call{})
		updates, poll = result.([]Fields)
	}
	if fault == nil {
		_ = json.NewEncoder(w).Encode(Fields{"ok": true, "result": result})
		return
	}
	w.WriteHeader(fault.Code)
	_ = json.NewEncoder(w).Encode(Fields{
		"ok": false, "error_code": fault.Code, "description": fault.Description,
		"parameters": Fields{"retry_after": fault.RetryAfter},
	})
}

func (s *Server) handleMethod(method string, c call) (any, *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault != nil {
		if fault := s.fault(method); fault != nil {
			return nil, fault
		}
	}
	switch method {
	case "getUpdates":
		s.confirmed = min(max(s.confirmed, c.Offset-1), len(s.history))
		return append([]Fields{}, s.history[s.confirmed:]...), nil
	case "getMe":
		return Fields{"username": "samovar_bot"}, nil
	case "getFile":
		if s.files[c.FileID] == nil {
			return nil, newBadRequestFault("invalid file_id")
		}
		return Fields{"file_id": c.FileID, "file_path": "photos/" + c.FileID}, nil
	case "answerCallbackQuery", "sendChatAction":
		return true, nil
	case "sendMessage":
		if fault := validateMessage(c.Message); fault != nil {
			return nil, fault
		}
		s.lastID++
		c.ID = s.lastID
		s.sent = append(s.sent, c.Message)
		return Fields{"message_id": c.ID}, nil
	case "editMessageText", "editMessageReplyMarkup":
		return s.editMessage(method, c.Message)
	}
	return nil, &Fault{Code: http.StatusNotFound, Description: "Not Found"}
}

func (s *Server) editMessage(method string, change Message) (any, *Fault) {
	i := slices.IndexFunc(s.sent, func(m Message) bool { return m.ID == change.ID && m.Chat == change.Chat })
	if i < 0 {
		return nil, newBadRequestFault("message to edit not found")
	}
	m := &s.sent[i]
	if method == "editMessageText" {
		if fault := validateMessage(change); fault != nil {
			return nil, fault
		}
		if change.Text == m.Text {
			return nil, newBadRequestFault("message is not modified")
		}
		m.Text, m.Entities = change.Text, change.Entities
	}
	m.Markup = change.Markup
	return Fields{"message_id": m.ID}, nil
}

func validateMessage(m Message) *Fault {
	length := len(utf16.Encode([]rune(m.Text)))
	switch {
	case strings.TrimSpace(m.Text) == "":
		return newBadRequestFault("message text is empty")
	case length > 4096:
		return newBadRequestFault("message is too long")
	case slices.ContainsFunc(m.Entities, func(e Entity) bool {
		return e.Offset < 0 || e.Length < 1 || e.Offset+e.Length > length
	}):
		return newBadRequestFault("an entity lies outside the text")
	}
	for _, button := range slices.Concat(m.Markup.Rows...) {
		if len(button.Data) < 1 || len(button.Data) > 64 {
			return newBadRequestFault("BUTTON_DATA_INVALID")
		}
	}
	return nil
}

func newBadRequestFault(reason string) *Fault {
	return &Fault{Code: http.StatusBadRequest, Description: "Bad Request: " + reason}
}
