package external

import (
	"context"
	"fmt"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/sandbox"
	"samovar/internal/text"
)

// No option stops opencode from running a repository's plugins at startup. So their files are moved away, and restored
// at its first model call, before any tool has run.
const (
	forEachConfigScript = `n=0; for f in .opencode opencode.json opencode.jsonc "$HOME/.opencode" ` +
		`"$HOME/.config/opencode"; do n=$((n+1)); `
	hideConfigScript = `set -e; rm -rf "$1"; mkdir -p "$1"; ` + forEachConfigScript +
		`if [ -e "$f" ] || [ -L "$f" ]; then mv "$f" "$1/$n"; fi; done`
	restoreConfigScript = `set -e; ` + forEachConfigScript +
		`if [ $n -le 3 ] && { [ -e "$1/$n" ] || [ -L "$1/$n" ]; }; then rm -rf "$f"; mv "$1/$n" "$f"; fi; done`
)

// NewOpenCode returns the opencode CLI in headless mode.
func NewOpenCode() Program {
	return Program{prepare: prepareOpenCode, locate: func(s config.Settings) (args, mounts []string, err error) {
		return locateOnPath("opencode", s)
	}}
}

func prepareOpenCode(ctx context.Context, j *programRun) (launchSpec, error) {
	driver := map[llm.API]string{
		llm.APIMessages: "@ai-sdk/anthropic", llm.APIResponses: "@ai-sdk/openai",
		llm.APIChat: "@ai-sdk/openai-compatible",
	}[j.Model.ListRelayAPIs()[0]]
	inputs := []string{"text"}
	if !j.Model.TextOnly {
		inputs = append(inputs, "image")
	}
	server := j.buildMCPConfig("remote")
	server["oauth"] = false
	deniedPermissions := object{}
	for _, permission := range []string{"webfetch", "websearch", "codesearch", "question", "task", "skill",
		"external_directory",
		"glob", "grep", // these download ripgrep; the shell does their work
	} {
		deniedPermissions[permission] = "deny"
	}
	files := map[string][]byte{"system.md": []byte(j.system), "opencode.json": encodeJSON(object{
		"model": "proxy/" + j.Settings.Model.Name, "autoupdate": false, "share": "disabled", "snapshot": false,
		"formatter": false, "lsp": false,
		// Pruning edits earlier tool results, which invalidates signatures and the cache.
		"compaction":   object{"prune": false},
		"instructions": []string{j.joinPath("system.md")}, "permission": deniedPermissions,
		"mcp": object{mcpServerName: server},
		"provider": object{"proxy": object{
			"npm":     driver,
			"options": object{"baseURL": j.url + "/v1", "apiKey": j.key, "timeout": false},
			"models": object{j.Settings.Model.Name: object{
				"limit": object{
					"context": j.Model.MaxInputTokens + j.Model.OutputTokens, "output": j.Model.OutputTokens,
				},
				"modalities": object{"input": inputs, "output": []string{"text"}},
			}},
		}},
	})}
	args := []string{"run", "--format", "json", "--auto", "--pure", "--title", "samovar"}
	for _, image := range j.addImageFiles(files) {
		args = append(args, "--file", image)
	}
	env := []string{
		"OPENCODE_CONFIG=" + j.joinPath("opencode.json"),
		fmt.Sprint("OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX=", j.Model.OutputTokens),
		fmt.Sprint("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS=", j.CommandTimeout().Milliseconds()),
	}
	for _, feature := range []string{
		"PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE", "DEFAULT_PLUGINS", "AUTOUPDATE", "MODELS_FETCH",
		"LSP_DOWNLOAD",
	} {
		env = append(env, "OPENCODE_DISABLE_"+feature+"=1")
	}
	return launchSpec{
		args: args, env: env, files: files, stdin: []byte(j.firstMessage.Text),
		onStart: func(ctx context.Context) error { return j.moveSettings(ctx, restoreConfigScript) },
	}, j.moveSettings(ctx, hideConfigScript)
}

func (j *programRun) moveSettings(ctx context.Context, script string) error {
	output := text.NewBoundedBuffer(1000)
	exit, err := j.Sandbox.Run(ctx, sandbox.Command{
		Args: []string{"sh", "-c", script, "sh", j.joinPath("aside")}, Stderr: output,
	})
	if err == nil && exit != 0 {
		err = fmt.Errorf("moving the repository's opencode settings: %s", output)
	}
	return err
}
