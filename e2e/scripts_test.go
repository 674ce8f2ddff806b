package e2e

import (
	"sync"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/scripted"
)

// shopFiles is a project with a bug that its one test misses. Its check ends with a summary line in pytest's format.
var shopFiles = map[string]string{
	"total.sh":      "# Prints the total of two prices.\necho $(($1 - $2))\n",
	"tests/zero.sh": "test \"$(sh total.sh 0 0)\" = 0\n",
	"check.sh": "passed=0 failed=0\nfor t in tests/*.sh; do\n  if sh $t; then passed=$((passed+1)); " +
		"else echo FAILED $t; failed=$((failed+1)); fi\ndone\n" +
		"echo \"$failed failed, $passed passed in 0.01s\"\nexit $failed\n",
	".samovar.yaml": "checks: [sh check.sh]\n",
	"README.md":     "# Shop\n",
}

const fixedTotal = "# Prints the total of two prices.\necho $(($1 + $2))\n"

var (
	proposalReply = scripted.CallTool("submit_proposal", object{
		"summary": "The total subtracts.", "cause": "A minus in total.sh.", "plan": "Add the prices.",
		"tests": "Check that 2 and 3 make 5.",
		"files": []string{"total.sh", "tests/sum.sh"},
	})
	fixReply = newChangeReply("Add the prices", map[string]string{
		"total.sh": fixedTotal, "tests/sum.sh": "test \"$(sh total.sh 2 3)\" = 5\n",
	})
)

// newChangeReply writes files and submits them, in one turn.
func newChangeReply(title string, files map[string]string) scripted.Reply {
	var reply scripted.Reply
	for path, content := range files {
		reply.Calls = append(reply.Calls, scripted.Call{
			Name: "write_file", Args: object{"path": path, "content": content},
		})
	}
	reply.Calls = append(reply.Calls, scripted.Call{
		Name: "submit_change", Args: object{"title": title, "summary": "Summary of: " + title},
	})
	return reply
}

func newTextReply(text string) scripted.Reply {
	return scripted.CallTool("submit_reply", object{"text": text})
}

func newReviewReply(verdict string, comments ...object) scripted.Reply {
	return scripted.CallTool("submit_review", object{
		"verdict": verdict, "summary": "The verdict is " + verdict + ".", "comments": append([]object{}, comments...),
	})
}

// defaultScript proposes, fixes and approves, and gives an empty reply to a follow-up.
func defaultScript(r scripted.Request) scripted.Reply {
	switch {
	case r.HasTool("submit_proposal"):
		return proposalReply
	case r.HasTool("submit_review"):
		return newReviewReply("approve")
	case r.HasTool("submit_reply"):
		return newTextReply("")
	}
	return fixReply
}

// routeByTool passes the requests that offer tool to script, and the others to defaultScript.
func routeByTool(tool string, script scripted.Script) scripted.Script {
	return func(r scripted.Request) scripted.Reply {
		if r.HasTool(tool) {
			return script(r)
		}
		return defaultScript(r)
	}
}

func replyAlways(answer scripted.Reply) scripted.Script { return scripted.Steps(answer) }

// replyInSequence answers each request with the next reply, and repeats the last.
func replyInSequence(replies ...scripted.Reply) scripted.Script {
	var mu sync.Mutex
	return func(scripted.Request) scripted.Reply {
		mu.Lock()
		defer mu.Unlock()
		nextReply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return nextReply
	}
}

// blockUntilReleased answers as script does, but not before release is called.
func blockUntilReleased(script scripted.Script) (blockedScript scripted.Script, releaseScript func()) {
	scriptReleased := make(chan struct{})
	return func(r scripted.Request) scripted.Reply {
		select {
		case <-scriptReleased:
		case <-r.Context.Done():
		}
		return script(r)
	}, sync.OnceFunc(func() { close(scriptReleased) })
}

// newFileChange returns a user's commit of one file to main.
func newFileChange(path, content string) gitea.Change {
	return gitea.Change{Message: "Change " + path, Files: map[string]string{path: content}}
}
