package external

import (
	"context"
	"errors"
	"fmt"
	"time"

	"samovar/internal/config"
)

// proxyTimeout is how long a CLI waits for a model call. The proxy enforces the real limits.
const proxyTimeout = 24 * time.Hour

// NewClaudeCode returns the claude CLI in headless mode.
func NewClaudeCode() Program {
	return Program{prepare: prepareClaudeCode, locate: func(s config.Settings) (args, mounts []string, err error) {
		if s.Model.Provider != "anthropic" {
			return nil, nil,
				errors.New("the claude-code engine speaks only the Anthropic API: set model.provider to anthropic")
		}
		return locateOnPath("claude", s)
	}}
}

func prepareClaudeCode(_ context.Context, j *programRun) (launchSpec, error) {
	var content []object
	for _, image := range j.firstMessage.Images {
		content = append(content, object{
			"type": "image", "source": object{"type": "base64", "media_type": image.MIME, "data": image.Data},
		})
	}
	content = append(content, object{"type": "text", "text": j.firstMessage.Text})
	server := j.buildMCPConfig("http")
	server["alwaysLoad"] = true
	keyName := "ANTHROPIC_API_KEY"
	if j.Model.IsSubscription() {
		keyName = "CLAUDE_CODE_OAUTH_TOKEN"
	}
	return launchSpec{
		args: []string{
			"--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
			"--model", j.Settings.Model.Name, "--append-system-prompt-file", j.joinPath("system.md"),
			"--dangerously-skip-permissions", "--tools", "Bash,Read,Edit,Write", "--no-session-persistence",
			// These three keep out the repository's hooks, settings, skills and MCP servers.
			"--setting-sources", "user", "--disable-slash-commands", "--strict-mcp-config",
			"--mcp-config", j.joinPath("mcp.json"),
		},
		env: []string{
			"ANTHROPIC_BASE_URL=" + j.url, keyName + "=" + j.key, "CLAUDE_CONFIG_DIR=" + j.joinPath("claude"),
			"IS_SANDBOX=1",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
			"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", "ENABLE_TOOL_SEARCH=false",
			"CLAUDE_CODE_MAX_RETRIES=1", fmt.Sprint("API_TIMEOUT_MS=", proxyTimeout.Milliseconds()),
			fmt.Sprint("BASH_DEFAULT_TIMEOUT_MS=", j.CommandTimeout().Milliseconds()),
			fmt.Sprint("BASH_MAX_TIMEOUT_MS=", j.CommandTimeout().Milliseconds()),
		},
		stdin: encodeJSON(object{"type": "user", "message": object{"role": "user", "content": content}}),
		files: map[string][]byte{
			"system.md": []byte(j.system), "mcp.json": encodeJSON(object{"mcpServers": object{mcpServerName: server}}),
		},
	}, nil
}
