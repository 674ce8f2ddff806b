package tool_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/tool"
)

type echoArgs struct {
	Name  string   `json:"name"`
	Count int      `json:"count,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

func echoTool(name string) tool.Definition {
	return tool.Define(name, "", func(_ context.Context, a echoArgs) (any, error) { return a, nil })
}

func TestRegistry_NeitherListsNorRunsDeniedTool(t *testing.T) {
	r := tool.NewRegistry(config.Permissions{DenyTools: []string{"Shell"}, DenyPrefixes: []string{"gitea_"}},
		echoTool("shell"), echoTool("shell2"), echoTool("gitea_x"))
	require.Equal(t, []string{"shell2"}, r.Names())
	for name, expected := range map[string]error{
		"shell": tool.ErrDenied, "gitea_x": tool.ErrDenied, "other": tool.ErrUnknown, "shell2": nil,
	} {
		_, err := r.Call(t.Context(), name, []byte(`{"name":"a"}`))
		require.ErrorIs(t, err, expected, name)
	}
}

func TestCall_CoercesAndValidatesArguments(t *testing.T) {
	r := tool.NewRegistry(config.Permissions{}, echoTool("echo"))
	for arguments, expected := range map[string]string{
		`{"name":"12","count":"3","tags":"[\"a\"]"}`: `{"name":"12","count":3,"tags":["a"]}`,
		`{"name":"a","count":null,"extra":1}`:        `{"name":"a"}`,
		`"{\"name\":\"twice\"}"`:                     `{"name":"twice"}`,
		``:                                           `missing properties: ["name"]`,
		`{"name":"a"`:                                `not valid JSON`,
		`{"name":"a","count":"many"}`:                `count: type`,
		`[]`:                                         `want "object"`,
	} {
		actual, _ := tool.FormatResult(r.Call(t.Context(), "echo", []byte(arguments)))
		require.Contains(t, actual, expected, arguments)
	}
}

func TestCheckScript_FindsDeniedCommands(t *testing.T) {
	p := config.Permissions{DenyCommands: []string{"curl", "git push", "rm -rf"}}
	for _, script := range []string{
		"curl x", "true && /usr/bin/curl x", `c"ur"l`, `\curl`, "echo $(curl x)", "A=1 env B=2 curl", "timeout 5 curl",
		"ls | xargs -n1 curl",
		`bash -ec 'git push'`, `eval "git push"`, "git -C dir push origin", "rm -fr x", "rm x -r -f",
		`find . -exec rm -rf {} \;`, "f() { curl; }",
	} {
		require.ErrorIs(t, tool.CheckScript(p, script), tool.ErrDenied, script)
	}
	for _, script := range []string{
		"echo curl", "# curl", "curly", "cat <<E\ncurl\nE", "git stash push", `git commit -m push`, "rm -r x",
		"command -v curl", "A=curl", "$(which ls) -l",
		"diff <(ls) <(ls)", "echo $((1+2)) ${A:-b} {1..3} ~ *",
	} {
		require.NoError(t, tool.CheckScript(p, script), script)
	}
	require.ErrorContains(t, tool.CheckScript(p, "echo '"), "does not parse")
}
