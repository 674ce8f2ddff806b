package builtin

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"samovar/internal/engine"
	"samovar/internal/sandbox"
	"samovar/internal/text"
	"samovar/internal/tool"
)

const (
	maxFileBytes = 16 << 20
	// outputFooterBytes leaves room for the line that follows a tool's output.
	outputFooterBytes = 200
)

// sandboxTools is the tools that act in the sandbox.
type sandboxTools struct {
	engine.Task
	maxResultBytes int
}

func (w sandboxTools) listDefinitions() []tool.Definition {
	omissionReporter := &omittedReporter{listOmitted: w.ListOmitted}
	shellDescription := engine.RenderText("shell", path.Clean(w.Settings.Project.Dir))
	return []tool.Definition{
		tool.Define("shell", shellDescription, withOmittedNotice(omissionReporter, w.runShell)),
		tool.Define("read_file", engine.RenderText("read_file", nil), w.readFile).AsReadOnly(),
		tool.Define("write_file", engine.RenderText("write_file", nil),
			withOmittedNotice(omissionReporter, w.writeFile)),
		tool.Define("edit_file", engine.RenderText("edit_file", nil), withOmittedNotice(omissionReporter, w.editFile)),
	}
}

type shellArgs struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout,omitempty" jsonschema:"Seconds"`
}

func (w sandboxTools) runShell(ctx context.Context, args shellArgs) (any, error) {
	if err := tool.CheckScript(w.Settings.Permissions, args.Command); err != nil {
		return nil, err
	}
	limit := w.CommandTimeout()
	if args.Timeout > 0 && args.Timeout < int(limit.Seconds()) {
		limit = time.Duration(args.Timeout) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output := text.NewBoundedBuffer(w.maxResultBytes - outputFooterBytes)
	exit, err := w.Sandbox.Run(ctx, sandbox.Command{
		Args: sandbox.ShellArgs(args.Command), Dir: w.Settings.Project.Dir, Stdout: output, Stderr: output,
	})
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the command was stopped after %s\n%s", limit, output)
	case err != nil:
		return nil, err
	case exit != 0:
		return engine.JoinParagraphs(strings.TrimRight(output.String(), "\n"),
			fmt.Sprintf("[exit status %d]", exit)), nil
	}
	return output.String(), nil
}

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"First line"`
	Limit  int    `json:"limit,omitempty" jsonschema:"Number of lines"`
}

func (w sandboxTools) readFile(ctx context.Context, args readArgs) (any, error) {
	data, err := w.Sandbox.ReadFile(ctx, args.Path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s (%d bytes) is binary or UTF-16; inspect it with the shell", args.Path, len(data))
	}
	var shownText []byte
	firstLine, lastLine, total, isFull := max(args.Offset, 1), 0, 0, false
	for line := range bytes.Lines(data) {
		total++
		if total < firstLine || isFull || args.Limit > 0 && total-firstLine >= args.Limit {
			continue
		}
		isFull = lastLine > 0 && len(shownText)+len(line) > w.maxResultBytes-outputFooterBytes
		if !isFull {
			shownText, lastLine = append(shownText, line...), total
		}
	}
	content := text.TruncateMiddle(string(shownText), w.maxResultBytes-outputFooterBytes)
	if !utf8.Valid(data) {
		content = "[not UTF-8: other bytes are shown as \ufffd]\n" + strings.ToValidUTF8(content, "\ufffd")
	}
	switch {
	case total == 0:
		return "(empty file)", nil
	case lastLine == 0:
		return nil, fmt.Errorf("%s has only %d lines", args.Path, total)
	case lastLine < total:
		return fmt.Sprintf("%s[lines %d-%d of %d; read on with offset %d]", content, firstLine, lastLine, total,
			lastLine+1), nil
	}
	return content, nil
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w sandboxTools) writeFile(ctx context.Context, args writeArgs) (any, error) {
	// If the old content cannot be read, there is none, or the write reports the same error.
	if data, err := w.Sandbox.ReadFile(ctx, args.Path, maxFileBytes); err == nil {
		if err := checkOverwrite(data, args.Content); err != nil {
			return nil, fmt.Errorf("%s is unchanged: %w", args.Path, err)
		}
	}
	if err := w.Sandbox.WriteFile(ctx, args.Path, []byte(args.Content)); err != nil {
		return nil, err
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(args.Content), args.Path), nil
}

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

func (w sandboxTools) editFile(ctx context.Context, args editArgs) (any, error) {
	data, err := w.Sandbox.ReadFile(ctx, args.Path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	if err := checkEncoding(data, args.New); err != nil {
		return nil, fmt.Errorf("%s is unchanged: %w", args.Path, err)
	}
	editedText, line, err := replaceOnce(string(data), args.Old, args.New)
	if err != nil {
		return nil, fmt.Errorf("%s is unchanged: %w", args.Path, err)
	}
	if err := w.Sandbox.WriteFile(ctx, args.Path, []byte(editedText)); err != nil {
		return nil, err
	}
	return fmt.Sprintf("Edited %s at line %d.", args.Path, line), nil
}
