// Package health provides the daemon's readiness report, Prometheus metrics, stall detection and alerts.
package health

import "time"

// State is the state of a startup phase.
type State string

// The states.
const (
	Waiting State = "waiting"
	Passed  State = "ok"
	Failed  State = "failed"
)

// Phase is one step of startup.
type Phase struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Detail is what the phase found, or its error.
	Detail   string   `json:"-"`
	Warnings []string `json:"-"`
}

// Problem is a persistent failure.
type Problem struct {
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
	// Detail gives the cause.
	Detail string `json:"-"`
}

// QueueState is the state of one queue.
type QueueState struct {
	Waiting int `json:"waiting"`
	Working int `json:"working"`
	// Oldest is the enqueue time of the longest-waiting thread.
	Oldest time.Time `json:"oldest,omitzero"`
}

// Report is the health of one process. Its JSON is served without authentication, so it omits every field that could
// name a repository.
type Report struct {
	Ready bool `json:"ready"`
	// Started is true once startup has finished. Leader is true if this process polls the forge.
	Started bool    `json:"started"`
	Leader  bool    `json:"leader"`
	Phases  []Phase `json:"phases"`
	// LastPoll is the time of the last successful poll by any process.
	LastPoll    time.Time             `json:"last_poll,omitzero"`
	LastPollAge *float64              `json:"last_poll_age_seconds"`
	Queue       map[string]QueueState `json:"queue"`
	Problems    []Problem             `json:"problems"`
}
