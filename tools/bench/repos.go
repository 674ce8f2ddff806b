package main

import (
	"crypto/rand"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"samovar/internal/testkit/scripted"
)

const (
	issueTitle = "The total is wrong"
	issueBody  = "The total of 2 and 3 should be 5, but the shop shows -1."
	// modelName has a price in the catalogue, so that the meter does all its work.
	modelName = "claude-sonnet-4-5"
	modelKey  = "key-of-the-scripted-model"
)

// benchRepo is a repository with a one-line bug and a trivial check, and the goals that hold for its size.
type benchRepo struct {
	name  string
	files map[string]string

	maxBaselineRatio, minRecipeSpeedup, cpuShare float64
	timeToModelRequest                           time.Duration
}

func newTinyRepo() benchRepo {
	return benchRepo{
		name: "tiny", maxBaselineRatio: 1.25, minRecipeSpeedup: 2, cpuShare: 3,
		timeToModelRequest: 150 * time.Millisecond,
		files: map[string]string{
			"total.sh":      "echo $(($1 - $2))\n",
			"check.sh":      "test \"$(sh total.sh 0 0)\" = 0\n",
			".samovar.yaml": "setup: [':']\nchecks: [sh check.sh]\n",
		},
	}
}

// newLargeRepo is newTinyRepo plus Go's own src tree.
func newLargeRepo() benchRepo {
	s := benchRepo{
		name: "large", maxBaselineRatio: 1.5, minRecipeSpeedup: 10, cpuShare: 10,
		timeToModelRequest: 300 * time.Millisecond,
		files:              map[string]string{},
	}
	src := os.DirFS(filepath.Join(strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))), "src"))
	abortOnError(fs.WalkDir(src, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			s.files[path] = string(must(fs.ReadFile(src, path)))
		}
		return err
	}))
	maps.Copy(s.files, newTinyRepo().files)
	return s
}

// generateFixedScript differs each time, so that no run finds its objects or its checks' result cached.
func generateFixedScript() string { return "echo $(($1 + $2)) # " + rand.Text() }

// runScript is the model of every engine and of the recipe. It runs one command, and then ends the session.
func (b *bench) runScript(r scripted.Request) scripted.Reply {
	findOfferedTool := func(suffix string) string {
		if i := slices.IndexFunc(r.Tools,
			func(tool string) bool { return strings.HasSuffix(strings.ToLower(tool), suffix) }); i >= 0 {
			return r.Tools[i]
		}
		return ""
	}
	b.recorder.recordExchange(exchange{method: "MODEL", startedAt: time.Now()})
	switch proposalTool, change, review := findOfferedTool("submit_proposal"), findOfferedTool("submit_change"),
		findOfferedTool("submit_review"); {
	case r.Turn == 0:
		command := "cat total.sh"
		if change != "" || strings.Contains(r.Prompt, recipeFix) {
			command = "echo '" + generateFixedScript() + "' >total.sh"
		}
		if r.HasTool("shell") {
			return scripted.CallTool("shell", object{"command": command})
		}
		return scripted.CallTool(findOfferedTool("bash"), object{
			"command": command, "description": "Work on the total",
		})
	case r.Turn > 1:
	case proposalTool != "":
		return scripted.CallTool(proposalTool, object{
			"summary": "The total subtracts.", "cause": "A minus in total.sh.", "plan": "Add the prices.",
			"tests": "Run the check.",
		})
	case change != "":
		return scripted.CallTool(change, object{"title": "Add the prices", "summary": "The total now adds."})
	case review != "":
		return scripted.CallTool(review, object{
			"verdict": "approve", "summary": "It is right.", "comments": []object{},
		})
	}
	return scripted.Reply{Text: "The total subtracts, and should add."}
}
