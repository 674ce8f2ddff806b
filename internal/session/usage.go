package session

// Usage counts model calls. Input leaves out the tokens in CacheRead and CacheWrite.
type Usage struct {
	Turns      int     `json:"turns"`
	Input      int64   `json:"input"`
	Output     int64   `json:"output"`
	CacheRead  int64   `json:"cache_read"`
	CacheWrite int64   `json:"cache_write"`
	USD        float64 `json:"usd"`
	// Priced says that USD is the whole cost. Otherwise the cost is unknown, and USD only its known part.
	Priced bool `json:"priced"`
	// Estimated says that USD rests on the fallback price, or on the estimated tokens of a reply that broke off.
	Estimated bool `json:"estimated,omitempty"`
}

// Add returns the sum, which is priced only if every part that used anything is.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Turns:      u.Turns + v.Turns,
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		CacheRead:  u.CacheRead + v.CacheRead,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		USD:        u.USD + v.USD,
		Priced:     (u.Priced || v.Priced) && (u.Priced || u == Usage{}) && (v.Priced || v == Usage{}),
		Estimated:  u.Estimated || v.Estimated,
	}
}

// PromptTokens is every token sent, cached or not.
func (u Usage) PromptTokens() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Tokens is every token sent or received, cached or not.
func (u Usage) Tokens() int64 {
	return u.PromptTokens() + u.Output
}
