package gitea

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"samovar/internal/clock"
)

// RunnerLabel is what a job's runs-on must say for [Server.FailNextJob] to take it.
const RunnerLabel = "here"

// FailNextJob acts as an Actions runner that waits for one of the repository's jobs, logs lines and fails.
func (s *Server) FailNextJob(ctx context.Context, repo string, lines ...string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var registration struct{ Token string }
	if err := s.Maintainer.CallAPI(ctx, "POST", "/repos/"+repo+"/actions/runners/registration-token", nil,
		&registration); err != nil {
		return err
	}
	r := runner{url: s.URL + "/api/actions/runner.v1.RunnerService/"}
	err := r.call(ctx, "Register", map[string]any{
		"name": "runner", "token": registration.Token, "labels": []string{RunnerLabel},
	})
	for err == nil && r.Task.ID == "" {
		if !clock.Sleep(ctx, 50*time.Millisecond) {
			return errors.New("no job was queued in " + repo)
		}
		err = r.call(ctx, "FetchTask", map[string]any{})
	}
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	var rows []map[string]any
	for _, line := range lines {
		rows = append(rows, map[string]any{"time": now, "content": line})
	}
	if err := r.call(ctx, "UpdateLog", map[string]any{"taskId": r.Task.ID, "rows": rows, "noMore": true}); err != nil {
		return err
	}
	return r.call(ctx, "UpdateTask",
		map[string]any{"state": map[string]any{"id": r.Task.ID, "result": "RESULT_FAILURE", "stoppedAt": now}})
}

// runner gathers what the server has answered so far.
type runner struct {
	url    string
	Runner struct{ UUID, Token string }
	Task   struct{ ID string }
}

func (r *runner) call(ctx context.Context, method string, in any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Runner-Uuid": {r.Runner.UUID}, "X-Runner-Token": {r.Runner.Token},
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the runner's %s: %s", method, resp.Status)
	}
	return json.NewDecoder(resp.Body).Decode(r)
}
