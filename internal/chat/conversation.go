package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"samovar/internal/agent"
	"samovar/internal/engine"
	"samovar/internal/engine/builtin"
	"samovar/internal/evidence"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/tool"
)

const (
	// A conversation is one session. A new one starts after maxQuestionsPerConversation, or after idleTimeout without a
	// question.
	maxQuestionsPerConversation = 50
	idleTimeout                 = 7 * 24 * time.Hour
	// The limits are low because a user waits for each answer.
	maxAnswerTurns  = 12
	answerTimeout   = 5 * time.Minute
	maxOfferedTasks = 3
)

// Question is a person's message to the agent.
type Question struct {
	// Conversation names the chat. Its questions must come one at a time.
	Conversation string
	Text         string
	// PhotoCount counts the photos of the message. They are attached to an offered task, and not sent to the model.
	PhotoCount int
}

// Answer is the agent's Markdown, and the tasks that it offers to file.
type Answer struct {
	Text         string
	OfferedTasks []Task
}

// AnswerQuestion has the built-in agent answer with tools that change nothing. It counts against the day's limits.
func (s *Service) AnswerQuestion(ctx context.Context, msg Message, question Question) (Answer, error) {
	cfg, st := s.Config, s.Store
	ctx, lease, err := st.TryAcquireLease(ctx, "conversation "+question.Conversation)
	if lease == nil {
		return Answer{}, errors.Join(err,
			NewDeclinedError("another process is still answering you: ask again in a minute"))
	}
	defer lease.Release()
	id, err := s.resolveSessionID(ctx, question.Conversation)
	if err != nil {
		return Answer{}, err
	}
	agentSession := agent.Session{
		Store: st, Lease: lease, Transcripts: s.Transcripts, Limits: cfg.Limits,
		Record:   store.Session{ID: id, Kind: session.Chat, Title: msg.Login + " on " + s.Platform},
		Settings: cfg.ResolveSettings("", &cfg.Personalities.Implementer),
	}
	agentSession.Settings.Engine = "builtin"
	agentSession.Limits.SessionTurns = lowerLimit(cfg.Limits.SessionTurns, maxAnswerTurns)
	agentSession.Limits.SessionTime = lowerLimit(cfg.Limits.SessionTime, answerTimeout)

	var answer Answer
	var answerErr error
	record, err := agentSession.Run(ctx, func(ctx context.Context, task engine.Task) (*evidence.Failure, error) {
		task.System, task.Instructions = Render("chat_system", nil), Render("chat_person", msg.Login)
		task.Prompt = s.Redactor.Redact(question.Text)
		if question.PhotoCount > 0 {
			task.Prompt += Render("chat_photos", question.PhotoCount)
		}
		// The session ends even after an error, as there is nothing to resume. Later questions add to the same row.
		answer.Text, _, answerErr = builtin.Converse(ctx, task, s.buildChatTools(msg, &answer))
		return nil, nil
	})
	err = errors.Join(err, answerErr)
	if record.StopRequested {
		return Answer{}, cmp.Or(s.EndConversation(ctx, question.Conversation),
			NewDeclinedError("an operator cancelled this conversation; your next question begins a new one"))
	}
	if errors.Is(err, llm.ErrSubscription) {
		err = NewDeclinedError("questions need model.api_key, because a Claude subscription is only for Claude Code; " +
			"the commands still work")
	}
	if errors.Is(err, store.ErrDailyLimitExceeded) {
		err = NewDeclinedError("a daily limit is used up, so questions wait until tomorrow; the commands still work")
	}
	return answer, err
}

// EndConversation makes the next question begin a new conversation.
func (s *Service) EndConversation(ctx context.Context, name string) error {
	return s.Store.DeleteConversation(ctx, name)
}

// resolveSessionID counts a question, and returns the ID of the session that it belongs to.
func (s *Service) resolveSessionID(ctx context.Context, name string) (string, error) {
	conversation, err := s.Store.GetConversation(ctx, name)
	if err != nil {
		return "", err
	}
	if conversation.QuestionCount >= maxQuestionsPerConversation ||
		time.Since(conversation.LastQuestionAt) > idleTimeout {
		conversation = store.Conversation{SessionID: store.NewID()}
	}
	conversation.QuestionCount, conversation.LastQuestionAt = conversation.QuestionCount+1, time.Now()
	return conversation.SessionID, s.Store.SaveConversation(ctx, name, conversation)
}

// lowerLimit returns the smaller of limit and maximum; a limit of 0 means none.
func lowerLimit[T int | time.Duration](limit, maximum T) T {
	if limit == 0 {
		return maximum
	}
	return min(limit, maximum)
}

// usesOtherModelServer reports whether an override sends repo to another model server than the conversation's.
func (s *Service) usesOtherModelServer(repo string) bool {
	cfg := s.Config
	ownModel, otherModel := cfg.ResolveSettings("", &cfg.Personalities.Implementer).
		Model, cfg.ResolveSettings(repo, &cfg.Personalities.Implementer).Model
	return ownModel.Provider != otherModel.Provider || ownModel.BaseURL != otherModel.BaseURL
}

// loadChatOverview is [api.Service.GetOverview] without the repositories that the conversation's model may not see.
func (s *Service) loadChatOverview(ctx context.Context, _ struct{}) (any, error) {
	overview, err := s.GetOverview(ctx)
	for _, threads := range []*[]store.Thread{
		&overview.InProgress, &overview.WaitingOnPerson, &overview.WaitingOnExternal,
	} {
		*threads = slices.DeleteFunc(*threads, func(t store.Thread) bool { return s.usesOtherModelServer(t.Repo) })
	}
	overview.Backlogs = slices.DeleteFunc(overview.Backlogs, func(runningSession store.Session) bool {
		return s.usesOtherModelServer(runningSession.Repo)
	})
	return overview, err
}

func (s *Service) buildChatTools(msg Message, answer *Answer) *tool.Registry {
	tools := s.ListReadOnlyTools(s.usesOtherModelServer)
	for i, definition := range tools {
		tools[i] = definition.WithOutputFilter(s.Redactor.Redact)
	}
	offer := func(ctx context.Context, task Task) (any, error) {
		if len(answer.OfferedTasks) == maxOfferedTasks {
			return nil, NewDeclinedError("one answer can offer at most %d tasks", maxOfferedTasks)
		}
		r, _, err := s.validateTask(ctx, msg, task)
		task.Repo = r.FullName
		if err == nil && !slices.Contains(answer.OfferedTasks, task) {
			answer.OfferedTasks = append(answer.OfferedTasks, task)
		}
		return Render("offered", nil), err
	}
	return tool.NewRegistry(s.Config.Permissions, append(tools,
		tool.Define("samovar_overview", Render("samovar_overview", nil), s.loadChatOverview).AsReadOnly(),
		tool.Define("offer_task", Render("offer_task", nil), offer).AsReadOnly())...)
}
