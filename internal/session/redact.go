package session

// redactEntry returns a copy of e with all free text passed through redact, and sets Redacted if any text changed.
func redactEntry(e Entry, redactText func(string) string) Entry {
	redactFields := func(texts ...*string) {
		for _, t := range texts {
			if redactedText := redactText(*t); redactedText != *t {
				*t, e.Redacted = redactedText, true
			}
		}
	}
	redactFields(&e.Text)
	if s := clonePointer(&e.Start); s != nil {
		redactFields(&s.System, &s.Instructions, &s.Prompt)
	}
	if p := clonePointer(&e.Prefix); p != nil {
		redactFields(&p.System, &p.Text)
	}
	if c := clonePointer(&e.Compaction); c != nil {
		redactFields(&c.Summary)
	}
	if t := clonePointer(&e.Tool); t != nil {
		redactFields(&t.Text)
	}
	if b := clonePointer(&e.ImageFallback); b != nil {
		redactFields(&b.Text)
	}
	if m := clonePointer(&e.Message); m != nil {
		redactFields(&m.Text)
		updateCopies(&m.Thoughts, func(t *Thought) { redactFields(&t.Text) })
		updateCopies(&m.Calls, func(c *ToolCall) { redactFields(&c.Arguments) })
		if m.Native != nil {
			redactFields(new(string(m.Native.Content)))
		}
		if e.Redacted {
			m.Native = nil // An edited copy would fail its signatures, and may hold the secret escaped twice.
		}
	}
	o := clonePointer(&e.Outcome)
	if o == nil {
		return e
	}
	redactFields(&o.Reason)
	if r := clonePointer(&o.Result); r != nil {
		if p := clonePointer(&r.Proposal); p != nil {
			redactFields(&p.Summary, &p.Cause, &p.Plan, &p.Tests)
		}
		if c := clonePointer(&r.Change); c != nil {
			redactFields(&c.Title, &c.Summary)
		}
		if v := clonePointer(&r.Review); v != nil {
			redactFields(&v.Summary)
			updateCopies(&v.Comments, func(f *Finding) { redactFields(&f.Body) })
		}
		if reply := clonePointer(&r.Reply); reply != nil {
			redactFields(&reply.Text)
		}
	}
	return e
}

// clonePointer points *p at a copy, which can be changed without the caller's value changing.
func clonePointer[T any](p **T) *T {
	if *p != nil {
		*p = new(**p)
	}
	return *p
}

// updateCopies changes every element of a copy of *list.
func updateCopies[T any](list *[]T, change func(*T)) {
	*list = append([]T(nil), *list...)
	for i := range *list {
		change(&(*list)[i])
	}
}
