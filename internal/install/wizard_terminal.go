package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"samovar/internal/text"
)

// ErrWizardAborted is returned if the user presses Ctrl-C or Ctrl-D.
var ErrWizardAborted = errors.New("stopped; nothing was written")

// IsInteractive reports whether stdin and stdout are terminals.
func IsInteractive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// terminal asks questions, with line editing.
type terminal struct{ editor *term.Terminal }

func newTerminal() terminal {
	return terminal{term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stdout}, "")}
}

// printLine prints a line with control characters removed, because args may contain text from a server.
func printLine(format string, args ...any) {
	fmt.Println(text.StripControls(fmt.Sprintf(format, args...)))
}

func printSuccess(format string, args ...any) { printLine("  ✓ "+format, args...) }

func printFailure(err error) { printLine("  ✗ %v", err) }

func (t terminal) readLine(ctx context.Context, prompt string, hidden bool) (string, error) {
	stdin := int(os.Stdin.Fd())
	if width, height, err := term.GetSize(stdin); err == nil && width > 0 {
		_ = t.editor.SetSize(width, height)
	}
	previousState, err := term.MakeRaw(stdin)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(stdin, previousState) }()
	lines := make(chan string, 1)
	go func() {
		defer close(lines)
		readInput := func(prompt string) (string, error) { t.editor.SetPrompt(prompt); return t.editor.ReadLine() }
		if hidden {
			readInput = t.editor.ReadPassword
		}
		if line, err := readInput(text.StripControls(prompt)); err == nil {
			lines <- line
		}
	}()
	select {
	case line, ok := <-lines:
		if ok {
			return strings.TrimSpace(line), nil
		}
	case <-ctx.Done():
	}
	fmt.Print("\r\n")
	return "", ErrWizardAborted
}

// ask repeats question until validate accepts the answer. Empty input selects defaultAnswer.
func (t terminal) ask(ctx context.Context, question, defaultAnswer string, validateAnswer func(string) error) error {
	if defaultAnswer != "" {
		question += " [" + defaultAnswer + "]"
	}
	for {
		answer, err := t.readLine(ctx, question+": ", false)
		if err != nil {
			return err
		}
		if answer = cmp.Or(answer, defaultAnswer); answer == "" {
			continue
		}
		err = validateAnswer(answer)
		if ctx.Err() != nil {
			return ErrWizardAborted
		} else if err == nil {
			return nil
		}
		printFailure(err)
	}
}

func (t terminal) confirm(ctx context.Context, question string) (isConfirmed bool, err error) {
	err = t.ask(ctx, question, "yes", func(answer string) error {
		answer = strings.ToLower(answer)
		if isConfirmed = strings.HasPrefix("yes", answer); !isConfirmed && !strings.HasPrefix("no", answer) {
			return errors.New("answer yes or no")
		}
		return nil
	})
	return isConfirmed, err
}

// choose returns the index of one of the choices.
func (t terminal) choose(
	ctx context.Context, question string, choices []string, defaultIndex int,
) (chosenIndex int, err error) {
	for i, choice := range choices {
		printLine("  %d) %s", i+1, choice)
	}
	err = t.ask(ctx, question, strconv.Itoa(defaultIndex+1), func(answer string) error {
		if chosenIndex, _ = strconv.Atoi(answer); chosenIndex < 1 || chosenIndex > len(choices) {
			return fmt.Errorf("type a number from 1 to %d", len(choices))
		}
		return nil
	})
	return chosenIndex - 1, err
}
