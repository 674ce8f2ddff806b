package install

import (
	"context"
	"slices"
	"strings"
	"time"

	"samovar/internal/config"
)

// forgeTimeout limits each validation against the forge.
const forgeTimeout = 20 * time.Second

type wizard struct {
	terminal
	detected config.DetectedEnvironment
	answers  config.InitAnswers
	// lastModelURL is the default answer when the question is repeated after an invalid key or model name.
	lastModelURL string
}

// RunWizard prompts for the initial configuration, validates each answer and writes the config file at path.
func RunWizard(ctx context.Context, source config.Source, path string) error {
	detectedEnvironment, err := config.DetectEnvironment(source, path)
	if err != nil {
		return err
	}
	w := &wizard{terminal: newTerminal(), detected: detectedEnvironment}
	printLine("A few questions, each checked as you go. Enter accepts the [default];")
	printLine("Ctrl-C stops without writing anything.")
	for _, step := range []func(context.Context) error{w.askForge, w.askAccounts, w.askApproval, w.askModel} {
		printLine("")
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := w.answers.Write(path); err != nil {
		return err
	}
	printLine("\nWrote %s, which only you can read.", path)
	w.warnAboutOverrides()
	return nil
}

func (w *wizard) askApproval(ctx context.Context) (err error) {
	printLine("With approval, Samovar posts a plan on an issue and waits for your approval.")
	printLine("Without, it goes straight to a pull request. A person merges either way.")
	w.answers.ApprovalRequired, err = w.confirm(ctx, "Require approval?")
	return err
}

func (w *wizard) warnAboutOverrides() {
	env, a := w.detected.Config, w.answers
	for _, variable := range [][3]string{
		{"GITEA_BASE_URL", env.Forge.URL, a.ForgeURL},
		{"GITEA_APPROVER_LOGIN", strings.Join(env.Approval.Approvers, ","), a.Approver},
		{"SAMOVAR_MODEL", env.Model.Name, a.Model.Name},
		{"SAMOVAR_MODEL_URL", env.Model.BaseURL, a.Model.BaseURL},
	} {
		if !slices.Contains([]string{"", strings.ToLower(variable[2])}, strings.ToLower(variable[1])) {
			printLine("%s in your environment overrides your answer: unset it.", variable[0])
		}
	}
}
