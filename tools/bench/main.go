// Bench measures the built program against real Gitea, git and sandboxes, with a model that
// answers at once. It prints a Markdown table. It runs on Linux only; see docs/performance.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"samovar/internal/sandbox/guest"
)

// benchCase is measured on a server of its own. It is picked by its name or its group's.
type benchCase struct {
	name, group string
	measure     func(*bench)
}

func listCases() []benchCase {
	return []benchCase{
		{"tiny", "goals", func(b *bench) { b.measureIssueGoals(newTinyRepo()) }},
		{"large", "goals", func(b *bench) { b.measureIssueGoals(newLargeRepo()) }},
		{"prompt", "goals", (*bench).measurePromptSize},
		{"idle", "goals", func(b *bench) { b.measureIdlePoll(200) }},
		{"drain", "goals", (*bench).measureDrain},
		{"idle-2000", "slow", func(b *bench) { b.measureIdlePoll(2000) }},
		{"sessions-1000", "slow", (*bench).measureMemoryGrowth},
		{"help", "wide", (*bench).measureHelp},
		{"first-use", "wide", (*bench).measureFirstClone},
		{"moved-base", "wide", (*bench).measureMovedBase},
		{"no-overlay", "wide", (*bench).measureWithoutOverlay},
		{"engines", "wide", (*bench).measureEngines},
		{"review", "wide", (*bench).measureReview},
		{"thread", "wide", (*bench).measureLongThread},
		{"backlog", "wide", (*bench).measureBacklog},
		{"tools", "wide", (*bench).measureTools},
		{"dashboard", "wide", (*bench).measureDashboard},
		{"docker", "root", (*bench).measureDocker},
	}
}

type options struct {
	samovar, clis string
	runs          int
	trace         bool
}

func main() {
	// The recipe's sandbox has this program as its guest.
	if len(os.Args) > 1 && os.Args[1] == guest.Command {
		os.Exit(guest.Main(os.Args[2:]))
	}
	var o options
	flag.StringVar(&o.samovar, "samovar", "dist/samovar", "the program to measure")
	flag.StringVar(&o.clis, "clis", ".cache/clis/bin", "the directory that contains claude and opencode")
	flag.IntVar(&o.runs, "runs", 5, "runs behind each median")
	flag.BoolVar(&o.trace, "trace", false, "print the requests of each timed run")
	flag.Parse()
	selectedCases, err := selectCases(flag.Args())
	if err != nil || o.runs < 1 {
		fmt.Fprintln(os.Stderr, "usage: bench [-runs 1 or more] CASE...:", err)
		os.Exit(2)
	}
	o.samovar, o.clis = must(filepath.Abs(o.samovar)), must(filepath.Abs(o.clis))
	os.Exit(runAll(o, selectedCases))
}

func selectCases(names []string) ([]benchCase, error) {
	var knownNames []string
	for _, c := range listCases() {
		knownNames = append(knownNames, c.name, c.group)
	}
	slices.Sort(knownNames)
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
		return !slices.Contains(knownNames, name)
	}) {
		return nil, fmt.Errorf("name some of %s", strings.Join(slices.Compact(knownNames), ", "))
	}
	return slices.DeleteFunc(listCases(),
		func(c benchCase) bool { return !slices.Contains(names, c.name) && !slices.Contains(names, c.group) }), nil
}

func runAll(o options, selectedCases []benchCase) (status int) {
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	fmt.Printf(
		"%d cores, load %s, medians of %d runs\n\n| Measure | Samovar | Reference | Goal |\n|---|---|---|---|\n",
		runtime.NumCPU(), readLoadAverage(), o.runs)
	for _, c := range selectedCases {
		startedAt := time.Now()
		if err := run(ctx, o, c); err != nil {
			fmt.Fprintf(os.Stderr, "%s failed: %v\n", c.name, err)
			status = 1
		}
		fmt.Fprintf(os.Stderr, "(%s took %.0f s; load %s)\n", c.name, time.Since(startedAt).Seconds(),
			readLoadAverage())
		if ctx.Err() != nil {
			return 1
		}
	}
	return status
}

// failure is the panic value that ends a case. A benchmark can only report an error.
type failure struct{ error }

func abortOnError(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	abortOnError(err)
	return v
}

func abortUnless(condition bool, format string, args ...any) {
	if !condition {
		abortOnError(fmt.Errorf(format, args...))
	}
}

// runRecovering turns a failure back into an error.
func runRecovering(f func()) (err error) {
	defer func() {
		p := recover()
		if benchFailure, ok := p.(failure); ok {
			err = benchFailure.error
		} else if p != nil {
			panic(p)
		}
	}()
	f()
	return nil
}
