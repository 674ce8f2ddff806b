package external

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"

	"samovar/internal/config"
	"samovar/internal/engine"
	"samovar/internal/llm"
	"samovar/internal/sandbox"
)

const (
	// contractVersion changes only when a program written to docs/engines.md would break.
	contractVersion = 1
	maxResultBytes  = 1 << 20
)

// NewCommand returns the engine for any program that follows the contract in docs/engines.md.
func NewCommand() Program {
	return Program{prepare: prepareCommand, locate: func(s config.Settings) (args, mounts []string, err error) {
		switch {
		case len(s.Command) == 0:
			return nil, nil, errors.New("the command engine needs a program: set command")
		case !filepath.IsAbs(s.Command[0]):
			return slices.Clone(s.Command), nil, nil
		}
		if _, err := exec.LookPath(s.Command[0]); err != nil && s.Sandbox.Image != "" {
			return slices.Clone(s.Command), nil, nil
		} else if err != nil {
			return nil, nil, fmt.Errorf("command: %w; give the path of an executable file", err)
		}
		return append([]string{sandbox.MapHostPath(s.Command[0])}, s.Command[1:]...), []string{s.Command[0]}, nil
	}}
}

func prepareCommand(_ context.Context, j *programRun) (launchSpec, error) {
	files := map[string][]byte{}
	var submitToolSchemas []object
	for _, toolName := range j.submitTools.ListPermitted() {
		submitToolSchemas = append(submitToolSchemas, object{
			"name": toolName.Name, "description": toolName.Description, "schema": toolName.Schema,
		})
	}
	permissions := j.Settings.Permissions
	files["task.json"] = encodeJSON(object{
		"version": contractVersion, "kind": j.Kind, "system": j.system, "prompt": j.firstMessage.Text,
		"images": j.addImageFiles(files), "submits": submitToolSchemas,
		"permissions": object{
			"deny_tools": permissions.DenyTools, "deny_prefixes": permissions.DenyPrefixes,
			"deny_commands": permissions.DenyCommands,
		},
	})
	result := j.joinPath("result-" + rand.Text() + ".json") // an earlier session may have used this sandbox
	env := []string{
		"SAMOVAR_KIND=" + string(j.Kind), "SAMOVAR_TASK=" + j.joinPath("task.json"), "SAMOVAR_RESULT=" + result,
		"SAMOVAR_MCP_URL=" + j.url + "/mcp", "SAMOVAR_KEY=" + j.key,
	}
	if j.Model != nil {
		// A program that did not ask for thinking blocks may neither read nor return them.
		j.Model.SkipDefaultThinking = true
		env = append(env, "SAMOVAR_MODEL_NAME="+j.Settings.Model.Name)
		if api := j.Model.ListRelayAPIs()[0]; api == llm.APIMessages {
			env = append(env, "SAMOVAR_MODEL_API=anthropic", "ANTHROPIC_BASE_URL="+j.url, "ANTHROPIC_API_KEY="+j.key)
		} else {
			env = append(env, "SAMOVAR_MODEL_API=openai", "SAMOVAR_OPENAI_API="+string(api),
				"OPENAI_BASE_URL="+j.url+"/v1", "OPENAI_API_KEY="+j.key)
		}
	}
	return launchSpec{env: env, files: files, stdin: []byte(engine.JoinParagraphs(j.system, j.firstMessage.Text)),
		onExit: func(ctx context.Context) error { return j.submitFile(ctx, result) }}, nil
}

// submitFile makes the call that the program left in its result file, if it left one.
func (j *programRun) submitFile(ctx context.Context, path string) error {
	data, err := j.Sandbox.ReadFile(ctx, path, maxResultBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if errors.Is(err, sandbox.ErrClosed) {
		return err
	}
	var call struct {
		Tool      string
		Arguments json.RawMessage
	}
	if err == nil {
		err = json.Unmarshal(data, &call)
	}
	if err == nil {
		_, err = j.submitTools.Call(ctx, call.Tool, call.Arguments)
	}
	if err != nil {
		return &engine.Failure{
			Cause: engine.CauseNoResult, Reason: "the command's result file is unusable: " + err.Error(),
		}
	}
	return nil
}
