package sandbox

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// StrictShellArgs is [ShellArgs] for a script whose exit status is a result, such as a check. The script
// stops and fails at the first command that fails, on any line and in any stage of a pipeline.
func StrictShellArgs(script string) []string {
	// Some versions of sh lack pipefail. They then reject a script that needs it, and run all others.
	shOptions := "-e"
	// A script that does not parse is passed on unchanged, and the shell reports the syntax error.
	if file, err := syntax.NewParser().Parse(strings.NewReader(script), ""); err == nil {
		var rewriter strictRewriter
		rewriter.rewriteFile(file)
		if rewriter.changed {
			var printedScript strings.Builder
			_ = syntax.NewPrinter().Print(&printedScript, file) // a Builder accepts every write
			script = printedScript.String()
		}
		if rewriter.hasPipeline {
			shOptions += " -o pipefail"
		}
	}
	launcher := `command -v bash >/dev/null && exec bash -e -o pipefail -c "$1"; exec /bin/sh ` + shOptions + ` -c "$1"`
	return []string{"/bin/sh", "-c", launcher, "sh", script}
}

// strictRewriter covers the cases in which errexit and pipefail alone let a script pass by mistake.
type strictRewriter struct{ changed, hasPipeline bool }

func (r *strictRewriter) rewriteFile(file *syntax.File) {
	// Collected first, so that the walk does not visit the statements that are inserted.
	for _, node := range slices.Collect(syntax.Preorder(file)) {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			r.hasPipeline = r.hasPipeline || isPipeline(node)
		case *syntax.Stmt:
			if node.Negated {
				r.disablePipefailForGrep(node)
			}
		case *syntax.Block:
			node.Stmts = r.addStatusChecks(node.Stmts, true)
		case *syntax.Subshell:
			node.Stmts = r.addStatusChecks(node.Stmts, true)
		case *syntax.CaseItem:
			node.Stmts = r.addStatusChecks(node.Stmts, true)
		case *syntax.ForClause:
			node.Do = r.addStatusChecks(node.Do, true)
		case *syntax.WhileClause:
			r.disablePipefailForGrep(node.Cond...)
			node.Do = r.addStatusChecks(node.Do, true)
		case *syntax.IfClause:
			r.disablePipefailForGrep(node.Cond...)
			node.Then = r.addStatusChecks(node.Then, true)
		}
	}
	if len(file.Stmts) > 1 {
		file.Stmts = r.addStatusChecks(file.Stmts, false)
	}
}

// addStatusChecks follows each `a && b` and `! a`, whose failure errexit ignores, with a command
// that repeats its exit status. With allowGuards, `[ … ] && b` is a conditional and gets no check.
func (r *strictRewriter) addStatusChecks(statements []*syntax.Stmt, allowGuards bool) []*syntax.Stmt {
	var result []*syntax.Stmt
	for _, statement := range statements {
		result = append(result, statement)
		binary, isBinary := statement.Cmd.(*syntax.BinaryCmd)
		isCheckedList := isBinary && !isPipeline(binary) && (!allowGuards || !isTestCommand(binary.X))
		if !statement.Background && (statement.Negated || isCheckedList) {
			result, r.changed = append(result, parseStatement("(exit $?)")), true
		}
	}
	return result
}

// disablePipefailForGrep lets grep alone decide a pipeline that is negated or is a condition.
// With pipefail, `! lint | grep -q warning` would pass whenever lint fails or gets SIGPIPE.
func (r *strictRewriter) disablePipefailForGrep(statements ...*syntax.Stmt) {
	for _, statement := range statements {
		binary, isBinary := statement.Cmd.(*syntax.BinaryCmd)
		if isBinary && isPipeline(binary) && strings.HasSuffix(getProgramName(binary.Y), "grep") {
			statement.Cmd = &syntax.Subshell{Stmts: []*syntax.Stmt{parseStatement("set +o pipefail"), {Cmd: binary}}}
			r.changed, r.hasPipeline = true, true
		}
	}
}

func isPipeline(binary *syntax.BinaryCmd) bool {
	return binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll
}

func isTestCommand(statement *syntax.Stmt) bool {
	if binary, isBinary := statement.Cmd.(*syntax.BinaryCmd); isBinary && binary.Op == syntax.AndStmt {
		return isTestCommand(binary.X) && isTestCommand(binary.Y)
	}
	_, isTestClause := statement.Cmd.(*syntax.TestClause)
	program := getProgramName(statement)
	return isTestClause || program == "[" || program == "test"
}

func getProgramName(statement *syntax.Stmt) string {
	if call, isCall := statement.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 {
		return call.Args[0].Lit()
	}
	return ""
}

// parseStatement parses source, which is a constant.
func parseStatement(source string) *syntax.Stmt {
	file, _ := syntax.NewParser().Parse(strings.NewReader(source), "")
	return file.Stmts[0]
}
