// Demo takes one issue to a reviewed pull request on a throwaway Gitea. Run it with `make demo`.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/term"
)

func main() {
	binary := flag.String("samovar", "dist/samovar", "the `program` to show")
	shouldKeepRunning := flag.Bool("keep", false, "keep running at the end, until interrupted")
	flag.Parse()

	d := &demo{environ: os.Environ(), keepRunning: *shouldKeepRunning, screen: &screen{out: os.Stdout, width: 100}}
	if width, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		d.width, d.useColor, d.pause = min(max(width, 40), d.width), os.Getenv("NO_COLOR") == "", 700*time.Millisecond
		if term.IsTerminal(int(os.Stdin.Fd())) {
			d.enterPresses = readEnterKeys()
		}
	}
	// With these caught, a closed terminal or pipe still ends in the clean-up.
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stopSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var err error
	if d.binary, err = filepath.Abs(*binary); err == nil {
		err = d.run(ctx)
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// readEnterKeys delivers each Enter to a waiting receiver, and drops those that come early.
func readEnterKeys() <-chan struct{} {
	enterPresses := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			select {
			case enterPresses <- struct{}{}:
			case <-time.After(time.Second):
			}
		}
	}()
	return enterPresses
}
