package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"samovar/internal/forge"
	"samovar/internal/install"
	"samovar/internal/sandbox/hostfs"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
)

// modelVariables reach the daemon only when SAMOVAR_MODEL asks for a real model.
var modelVariables = []string{
	"SAMOVAR_MODEL", "SAMOVAR_MODEL_URL", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OLLAMA_HOST",
}

type demo struct {
	*screen
	binary      string
	environ     []string
	keepRunning bool
	// enterPresses is nil when nobody is at the terminal.
	enterPresses <-chan struct{}

	server       *gitea.Server
	repo         string
	issue        forge.Issue
	installation product.Install
	daemon       *product.Process
}

func (d *demo) run(ctx context.Context) (err error) {
	d.printStep("Start a throwaway Gitea with a small Go project")
	defer d.printText(styleDim, "The server, the project and Samovar's state are removed.")
	if d.server, err = gitea.Start(ctx, gitea.Options{}); err != nil {
		return err
	}
	defer d.server.Close()
	if d.repo, err = createTeashop(ctx, d.server); err != nil {
		return err
	}
	d.printLine("", styleAccent, d.server.URL+"/"+d.repo)

	d.printStep("%s opens an issue: %s", d.server.Author.Login, issueTitle)
	if d.issue, err = reportBug(ctx, d.server.Author, d.repo); err != nil {
		return err
	}
	d.printMarkdown(d.issue.Body)

	d.printStep("Start Samovar")
	home, err := os.MkdirTemp("", "samovar-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hostfs.RemoveAll(home)) }()
	if err := d.configure(home); err != nil {
		return err
	}
	if name := d.getVariable("SAMOVAR_MODEL"); name != "" {
		d.printText(stylePlain, "The model is %s. Its calls are real, and so is their cost.", name)
	} else {
		model := scripted.Start(selectReply)
		defer model.Close()
		d.installation.Set("model", map[string]any{
			"provider": "openai", "base_url": model.URL + "/v1", "name": "scripted",
		})
		d.printText(stylePlain,
			"The model is scripted: it knows this one issue. Gitea, git, the sandbox and the tests are real. "+
				"For a real model, set SAMOVAR_MODEL=provider/name and its key.")
	}
	if err := d.runDoctor(ctx); err != nil {
		return err
	}
	if d.daemon, err = d.installation.Start(context.WithoutCancel(ctx), "run"); err != nil {
		return err
	}
	defer d.daemon.Signal(syscall.SIGTERM)

	err = d.narrate(ctx)
	if d.keepRunning && (err == nil || errors.Is(err, errNeedsPerson)) {
		return d.waitForInterrupt(ctx)
	}
	if err == nil {
		d.printText(styleDim, "`make demo KEEP=1` leaves Gitea and the dashboard running, to look around.")
	}
	return err
}

func (d *demo) waitForInterrupt(ctx context.Context) error {
	d.printStep("Still running. Ctrl-C stops it and cleans up")
	if err := d.printLinks(ctx); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-d.daemon.Done():
		return d.wrapDaemonError()
	}
}

func (d *demo) wrapDaemonError() error { return fmt.Errorf("samovar stopped:\n%s", d.daemon.Output()) }

func (d *demo) getVariable(name string) string {
	for _, pair := range d.environ {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// buildDaemonEnvironment leaves out the user's own forge and Samovar settings. The home directory
// is the real one, because toolchains and Docker's socket are found there.
func (d *demo) buildDaemonEnvironment() []string {
	names := []string{"HOME", "XDG_RUNTIME_DIR"}
	if d.getVariable("SAMOVAR_MODEL") != "" {
		names = slices.Concat(names, modelVariables)
	}
	env := install.SelectHostVariables(d.environ)
	for _, name := range names {
		if value := d.getVariable(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (d *demo) configure(home string) error {
	portListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := &d.installation
	s.Binary, s.Home = d.binary, home
	s.Env = append(d.buildDaemonEnvironment(), "SAMOVAR_CONFIG="+s.ConfigFile())
	s.Set("state_dir", s.StateDir())
	s.Set("listen", portListener.Addr().String())
	s.Set("forge", map[string]any{"url": d.server.URL, "poll_interval": "500ms"})
	s.Set("personalities.implementer.token", d.server.Bot.Token)
	s.Set("personalities.reviewer.token", d.server.Reviewer.Token)
	s.Set("allowed_authors", []string{d.server.Author.Login})
	s.Set("approval.approvers", []string{d.server.Maintainer.Login})
	return portListener.Close()
}

func (d *demo) runCommand(ctx context.Context, args ...string) (string, error) {
	p, err := d.installation.Start(ctx, args...)
	if err != nil {
		return "", err
	}
	if p.Wait() != 0 {
		return "", fmt.Errorf("samovar %s failed:\n%s", strings.Join(args, " "), p.Output())
	}
	return strings.TrimSpace(p.Stdout.String()), nil
}

func (d *demo) runDoctor(ctx context.Context) error {
	d.printText(styleDim, "$ samovar doctor")
	report, err := d.runCommand(ctx, "doctor")
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(report, "\n") {
		d.printLine("", styleDim, d.truncate(line))
	}
	d.printText(styleDim, "$ samovar run")
	d.printText(stylePlain,
		"The project's setup comes first: a few seconds, or minutes if Docker has to pull the Go image.")
	return nil
}

func (d *demo) printLinks(ctx context.Context) error {
	d.printLine("Gitea      ", styleAccent, d.issue.HTMLURL)
	d.printLine("           ", styleDim,
		fmt.Sprintf("to write there, sign in as %s with %s", d.server.Maintainer.Login, gitea.Password))
	link, err := d.runCommand(ctx, "dashboard")
	if err == nil {
		d.printLine("Dashboard  ", styleAccent, link)
	}
	return err
}
