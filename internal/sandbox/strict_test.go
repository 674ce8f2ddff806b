//go:build !unit

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

func TestStrictShellArgs_FailIfAnyCommandFails(t *testing.T) {
	instance := sandboxtest.OpenWithFiles(t, map[string]string{"fail": "#!/bin/sh\necho warning\nexit 3\n"})
	for script, expectedExit := range map[string]int{
		"./fail\ntrue":                                        3,
		"./fail; true":                                        3,
		"./fail | tee log":                                    3,
		"./fail | grep -v other":                              3,
		"./fail && true\ntrue":                                3,
		"./fail && true # comment\ntrue":                      3,
		"true && { ./fail; true; }\n:":                        3,
		"test -f missing && true; true":                       1,
		"! true\ntrue":                                        1,
		"! ./fail | grep -q warning":                          1,
		"! yes | grep -q y\ntrue":                             1,
		"(./fail && true; true)":                              3,
		"f() { ./fail && true; :; }; f":                       3,
		"if true; then ./fail && :; fi; :":                    3,
		"for d in a b; do ./fail && true; done; true":         3,
		"./fail && cat <<EOF\ntext\nEOF\ntrue":                3,
		"if ./fail | grep -q warning; then exit 4; fi":        4,
		"if ! ./fail | tee log; then exit 4; fi":              4,
		"true\nif":                                            2,
		"./fail || true\ntrue":                                0,
		"! ./fail\ntrue && true\ntrue":                        0,
		"set +e\n./fail && true\ntrue":                        0,
		"sleep 0 && true &\nwait":                             0,
		"if ./fail && true; then exit 4; fi":                  0,
		"for f in a b; do [ -f $f ] && ./fail; done; true":    0,
		"export A=1 && cd /tmp\n[ $A$PWD = 1/tmp ]":           0,
		"true && cat >f <<'EOF'\n  $a\nEOF\ngrep -x '  .a' f": 0,
		"true && cat >f <<EOF; true\nx\nEOF\ngrep -x x f":     0,
	} {
		var output strings.Builder
		args := sandbox.StrictShellArgs(script)
		exitCode, err := instance.Run(t.Context(), sandbox.Command{Args: args, Stdout: &output, Stderr: &output})
		require.NoError(t, err)
		assert.Equal(t, expectedExit, exitCode, "%s\n%s\n%s", script, args[4], &output)
	}
}
