package e2e

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// toolsClient is the official MCP client, connected to `samovar mcp`.
type toolsClient struct {
	*mcp.ClientSession
	t *testing.T
}

func (env *testEnv) newToolsClient() toolsClient {
	env.t.Helper()
	cmd, err := env.Command(context.Background(), "mcp")
	require.NoError(env.t, err)
	cmd.Stderr = env.t.Output()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(env.ctx,
		&mcp.CommandTransport{Command: cmd, TerminateDuration: waitTimeout}, nil)
	require.NoError(env.t, err)
	env.t.Cleanup(func() { assert.NoError(env.t, session.Close(), "the server ends well when its client leaves") })
	return toolsClient{session, env.t}
}

// call returns a tool's JSON and images. It may be used from any goroutine.
func (c toolsClient) call(name string, args object) (outcome gjson.Result, images [][]byte) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
	if !assert.NoError(c.t, err) {
		return outcome, nil
	}
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			assert.True(c.t, gjson.Valid(content.Text), content.Text)
			outcome = gjson.Parse(content.Text)
		case *mcp.ImageContent:
			images = append(images, content.Data)
		}
	}
	assert.Equal(c.t, !result.IsError, outcome.Get("success").Value(), outcome.Raw)
	return outcome, images
}

func (c toolsClient) requireSuccess(name string, args object) gjson.Result {
	c.t.Helper()
	outcome, _ := c.call(name, args)
	require.True(c.t, outcome.Get("success").Bool(), outcome.Raw)
	return outcome
}

func (c toolsClient) requireError(name string, args object, expectedReason string) {
	c.t.Helper()
	outcome, _ := c.call(name, args)
	require.Contains(c.t, outcome.Get("error").Str, expectedReason, outcome.Raw)
}
