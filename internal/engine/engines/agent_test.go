//go:build !unit

package engines_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/testkit/sandboxtest"
)

const agentCommand = "agent"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == agentCommand {
		if err := runTestAgent(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	sandboxtest.Main(m)
}

// runTestAgent is a program for the command engine that knows only the documented contract.
// It ignores the permissions in its task, which must hold all the same.
func runTestAgent(ctx context.Context) error {
	var task struct {
		System, Prompt string
		Images         []string
		Submits        []session.Tool
	}
	data, err := os.ReadFile(os.Getenv("SAMOVAR_TASK"))
	if err = cmp.Or(err, json.Unmarshal(data, &task)); err != nil {
		return err
	}
	openingMessage := session.Message{Role: session.User, Text: task.Prompt}
	for _, path := range task.Images {
		if data, err = os.ReadFile(path); err != nil {
			return err
		}
		openingMessage.Images = append(openingMessage.Images,
			session.Image{MIME: http.DetectContentType(data), Data: data})
	}
	client, err := llm.Open(ctx,
		config.Model{Provider: os.Getenv("SAMOVAR_MODEL_API"), Name: os.Getenv("SAMOVAR_MODEL_NAME"),
			API: os.Getenv("SAMOVAR_OPENAI_API"),
			BaseURL: os.Getenv("OPENAI_BASE_URL") +
				os.Getenv("ANTHROPIC_BASE_URL"), APIKey: os.Getenv("OPENAI_API_KEY") +
				os.Getenv("ANTHROPIC_API_KEY")})
	if err != nil {
		return err
	}
	client.SkipDefaultThinking = true // like a program that knows nothing of thinking
	request := llm.Request{
		System: task.System, Turns: []llm.Turn{{Message: openingMessage}}, Tools: append(task.Submits,
			session.Tool{
				Name: "bash", Schema: json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"}}}`),
			}),
	}
	for {
		reply, err := client.Complete(ctx, request)
		if err != nil || len(reply.Calls) == 0 {
			return err
		}
		turn := llm.Turn{Message: reply.Message}
		for _, call := range reply.Calls {
			turn.Results = append(turn.Results, session.ToolResult{ID: call.ID, Text: runTool(ctx, call)})
		}
		request.Turns = append(request.Turns, turn)
	}
}

func runTool(ctx context.Context, call session.ToolCall) string {
	if call.Name == "bash" {
		output, err := exec.CommandContext(ctx, "bash", "-c", gjson.Get(call.Arguments, "command").Str).CombinedOutput()
		return fmt.Sprintf("%s\n%v", output, err)
	}
	tools, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx,
		&mcp.StreamableClientTransport{
			Endpoint: os.Getenv("SAMOVAR_MCP_URL"), HTTPClient: &http.Client{Transport: bearerTransport{}},
		}, nil)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = tools.Close() }()
	result, err := tools.CallTool(ctx, &mcp.CallToolParams{Name: call.Name, Arguments: json.RawMessage(call.Arguments)})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

type bearerTransport struct{}

func (bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+os.Getenv("SAMOVAR_KEY"))
	return http.DefaultTransport.RoundTrip(r)
}
