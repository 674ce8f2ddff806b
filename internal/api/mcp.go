package api

import (
	"context"
	"os"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"samovar/internal/tool"
)

// ToolCaller runs the tool called name.
type ToolCaller func(ctx context.Context, name string, arguments []byte) ToolOutcome

// ServeMCP serves tools on standard input and output until the client disconnects or ctx is done.
func ServeMCP(ctx context.Context, version string, tools []tool.Definition, call ToolCaller) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "samovar", Version: version}, nil)
	handleCall := func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return convertToMCPResult(call(ctx, request.Params.Name, request.Params.Arguments))
	}
	for _, tool := range tools {
		server.AddTool(&sdk.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema,
			Annotations: &sdk.ToolAnnotations{
				ReadOnlyHint: tool.ReadOnly, IdempotentHint: true, DestructiveHint: new(false),
			},
		}, handleCall)
	}
	// The library would answer a call to a tool that is not offered with a protocol error.
	server.AddReceivingMiddleware(func(nextHandler sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if callRequest, ok := request.(*sdk.CallToolRequest); ok &&
				!slices.ContainsFunc(tools, func(t tool.Definition) bool { return t.Name == callRequest.Params.Name }) {
				return handleCall(ctx, callRequest)
			}
			return nextHandler(ctx, method, request)
		}
	})
	if err := server.Run(ctx, &sdk.StdioTransport{}); ctx.Err() == nil {
		return err
	}
	return nil
}

func convertToMCPResult(outcome ToolOutcome) (*sdk.CallToolResult, error) {
	result := &sdk.CallToolResult{
		IsError: outcome.Err != nil, Content: []sdk.Content{&sdk.TextContent{Text: string(outcome.JSON)}},
	}
	if imagesResult, ok := outcome.Result.(ImagesResult); ok {
		for _, image := range imagesResult.Images {
			data, err := os.ReadFile(image.Path)
			if err != nil {
				return nil, err
			}
			result.Content = append(result.Content, &sdk.ImageContent{Data: data, MIMEType: image.MIME})
		}
	}
	return result, nil
}
