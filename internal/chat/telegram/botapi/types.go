package botapi

// The Bot API's limits. Lengths of text are in UTF-16 code units.
const (
	MaxTextLength = 4096
	// MaxEntities is not in the reference: Telegram ignores the formatting beyond it.
	MaxEntities  = 100
	MaxFileBytes = 20 << 20
)

// Update is a new message, or a tap on a button.
type Update struct {
	ID       int64     `json:"update_id"`
	Message  *Message  `json:"message,omitempty"`
	Callback *Callback `json:"callback_query,omitempty"`
}

// User is a person or a bot.
type User struct {
	ID       int64  `json:"id"`
	Username string `json:"username,omitempty"`
}

// Chat is where a message stands. A private chat has the ID of its user.
type Chat struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

// Message is a message that the bot has received or sent.
type Message struct {
	ID              int64    `json:"message_id"`
	From            User     `json:"from"`
	Chat            Chat     `json:"chat"`
	Text            string   `json:"text,omitempty"`
	Entities        []Entity `json:"entities,omitempty"`
	Caption         string   `json:"caption,omitempty"`
	CaptionEntities []Entity `json:"caption_entities,omitempty"`
	// Photo has the sizes of one photo.
	Photo    []File `json:"photo,omitempty"`
	Document *File  `json:"document,omitempty"`
	// AlbumID is shared by photos that were sent together, each of which is a message.
	AlbumID   string    `json:"media_group_id,omitempty"`
	ReplyTo   *Message  `json:"reply_to_message,omitempty"`
	Forwarded *struct{} `json:"forward_origin,omitempty"`
}

// File is a photo or a document.
type File struct {
	ID    string `json:"file_id"`
	Size  int64  `json:"file_size,omitempty"`
	Width int    `json:"width,omitempty"`
	Path  string `json:"file_path,omitempty"`
}

// Callback is a tap on a button.
type Callback struct {
	ID      string   `json:"id"`
	From    User     `json:"from"`
	Message *Message `json:"message,omitempty"`
	Data    string   `json:"data"`
}

// Entity formats a stretch of text.
type Entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	URL    string `json:"url,omitempty"`
}

// Button sends its Data, of at most 64 bytes, back to the bot.
type Button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

// Content is a message to send. Its formatting travels beside the text, so the text has no markup to escape.
type Content struct {
	Text     string     `json:"text"`
	Entities []Entity   `json:"entities,omitempty"`
	Buttons  [][]Button `json:"buttons,omitempty"`
	// IsSilent makes no sound on the phone.
	IsSilent bool `json:"quiet,omitempty"`
}
