package e2e

import (
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/product"
)

// chaosNode is one machine: its own home directory, its own proxies to the forge and the model, and a daemon that is
// restarted when it is killed.
type chaosNode struct {
	*product.Install
	forge, model *faults.Proxy

	mu      sync.Mutex
	process *product.Process
	kills   int
	log     strings.Builder
}

func (env *testEnv) startFaultProxy(target string) *faults.Proxy {
	env.t.Helper()
	proxy, err := faults.Start(target)
	require.NoError(env.t, err)
	env.t.Cleanup(proxy.Close)
	return proxy
}

// newChaosNode copies the current settings of the test environment.
func (env *testEnv) newChaosNode(forgeURL string) *chaosNode {
	n := &chaosNode{
		Install: &product.Install{Binary: env.Binary, Home: env.t.TempDir(), Config: maps.Clone(env.Config)},
		forge:   env.startFaultProxy(forgeURL), model: env.startFaultProxy(env.model.URL),
	}
	for _, section := range []string{"forge", "model"} {
		n.Config[section] = maps.Clone(n.Config[section].(object))
	}
	n.Set("forge.url", n.forge.URL)
	n.Set("model.base_url", n.model.URL+"/v1")
	return n
}

// superviseNode keeps a node's daemon running until stop is called, or the test ends.
func (env *testEnv) superviseNode(n *chaosNode) (stopNode func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for ctx.Err() == nil {
			n.mu.Lock()
			p, err := n.Start(ctx, "run")
			n.process = p
			n.mu.Unlock()
			if err != nil {
				assert.ErrorIs(env.t, err, context.Canceled)
				break
			}
			status := p.Wait()
			fmt.Fprintf(&n.log, "%s--- ended with status %d\n", p.Output(), status)
			if status != -1 && ctx.Err() == nil {
				env.t.Errorf("samovar ended by itself with status %d:\n%s", status, p.Output())
				break
			}
		}
	})
	stopNode = sync.OnceFunc(func() { cancel(); supervisor.Wait() })
	env.t.Cleanup(func() {
		if stopNode(); env.t.Failed() {
			env.t.Logf("samovar run:\n%s", n.log.String())
		}
	})
	return stopNode
}

func (n *chaosNode) getProcess() *product.Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// kill counts only if the process was still alive.
func (n *chaosNode) kill(p *product.Process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p != nil && p.Cmd.Process.Kill() == nil {
		p.Wait()
		n.kills++
	}
}

// countSandboxProcesses counts the processes in sandboxes of the installation with this home.
func countSandboxProcesses(home string) (count int) {
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	for _, table := range tables {
		if mounts, _ := os.ReadFile(table); bytes.Contains(mounts,
			[]byte(filepath.Base(filepath.Dir(home))+"/"+filepath.Base(home)+"/")) {
			count++
		}
	}
	return count
}

var (
	markerPattern = regexp.MustCompile(`samovar:(\w+)`)
	repoPattern   = regexp.MustCompile(`\w+/shop\d+`)
)

// classifyWrite returns the kind of write that a forge request is, or "" for a read.
func classifyWrite(c *faults.Call) string {
	switch lastSegment := filepath.Base(c.URL.Path); {
	case c.Method == http.MethodGet, lastSegment == "git-upload-pack":
		return ""
	case lastSegment == "git-receive-pack":
		return "push"
	case c.Method == http.MethodPatch:
		return map[bool]string{false: "undraft", true: "close"}[bytes.Contains(c.Content, []byte(`"closed"`))]
	case c.Method == http.MethodDelete:
		return "delete"
	case lastSegment == "comments":
		return string(markerPattern.FindSubmatch(c.Content)[1])
	default:
		return lastSegment
	}
}

// faultInjector injects faults in a seeded order for each kind of request, so that every kind meets every fault.
type faultInjector struct {
	seed     uint64
	recorder *writeRecorder
	// listFaults returns the faults for a kind's next round of requests, in any order; "" is no fault.
	listFaults func(kind string, round int, random *rand.Rand) []string

	mu             sync.Mutex
	pendingFaults  map[string][]string
	rounds         map[string]int
	injectedCounts map[string]map[string]int
	// lateWriteCounts counts, by repository, the delayed writes that have not reached the forge.
	lateWriteCounts map[string]int
}

func (d *faultInjector) pickRandomFault(kind string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.pendingFaults[kind]) == 0 {
		name := fnv.New64a()
		_, _ = fmt.Fprint(name, kind, d.rounds[kind])
		random := rand.New(rand.NewPCG(d.seed, name.Sum64()))
		faults := d.listFaults(kind, d.rounds[kind], random)
		random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		d.pendingFaults[kind] = faults
		d.rounds[kind]++
	}
	fault := d.pendingFaults[kind][0]
	d.pendingFaults[kind] = d.pendingFaults[kind][1:]
	if fault != "" {
		if d.injectedCounts[kind] == nil {
			d.injectedCounts[kind] = map[string]int{}
		}
		d.injectedCounts[kind][fault]++
	}
	return fault
}

// addLateWrite returns the new count.
func (d *faultInjector) addLateWrite(repo string, change int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lateWriteCounts[repo] += change
	return d.lateWriteCounts[repo]
}

const (
	// pendingWriteWait is the minimum time that Samovar waits for a write whose response it did not receive.
	pendingWriteWait = time.Second
	// lateWriteDelay exceeds Samovar's wait for a pending write, and suspendDuration exceeds a lease's lifetime.
	lateWriteDelay  = 4 * time.Second
	suspendDuration = 26 * time.Second
)

func (d *faultInjector) injectFault(n *chaosNode, kind string, c *faults.Call) {
	p, fault := n.getProcess(), d.pickRandomFault(kind)
	if repo := repoPattern.FindString(c.URL.Path); fault != "" {
		d.addLateWrite(repo, 1)
		defer d.addLateWrite(repo, -1)
	}
	if kind != "model" {
		d.recorder.recordAttempt(c)
	}
	defer func(startedAt time.Time) {
		if fault != "" && fault != "slow" && time.Since(startedAt) > pendingWriteWait {
			d.recorder.recordLateWrite(c)
		}
	}(time.Now())
	map[string]faults.Fault{
		"":             faults.PassThrough,
		"hang up":      faults.DropConnection,
		"error page":   faults.RespondWithPage(http.StatusBadGateway),
		"login page":   faults.RespondWithPage(http.StatusOK),
		"rate limit":   faults.RateLimit(1),
		"slow":         faults.DelayRequest(time.Second),
		"cut short":    faults.TruncateResponse,
		"lost reply":   faults.DropResponse,
		"late":         faults.ForwardAfterTimeout(func() { time.Sleep(lateWriteDelay) }),
		"delayed":      faults.ForwardAfterTimeout(func() { time.Sleep(pendingWriteWait * 3 / 4) }),
		"kill before":  func(*faults.Call) { n.kill(p) },
		"kill during":  func(c *faults.Call) { n.kill(p); c.Forward() },
		"kill after":   func(c *faults.Call) { c.Forward(); n.kill(p) },
		"pause before": func(c *faults.Call) { suspendProcess(p, func() { c.Reply(c.Forward()) }) },
		"pause after": func(c *faults.Call) {
			answer := c.Forward()
			suspendProcess(p, func() { c.Reply(answer) })
		},
	}[fault](c)
}

// suspendProcess stops a process until its leases have expired, and calls last just before resuming it.
func suspendProcess(p *product.Process, runBeforeResume func()) {
	_ = p.Cmd.Process.Signal(syscall.SIGSTOP)
	time.Sleep(suspendDuration)
	runBeforeResume()
	_ = p.Cmd.Process.Signal(syscall.SIGCONT)
}

var killFaults = []string{"kill before", "kill during", "kill after"}

// listLongRunFaults injects faults for the whole run.
func listLongRunFaults(kind string, _ int, _ *rand.Rand) []string {
	outages := []string{"hang up", "error page", "rate limit", "slow", "cut short"}
	switch kind {
	case "read":
		return slices.Concat(outages, []string{"login page"}, make([]string, 600))
	case "model":
		return slices.Concat(outages, []string{"kill before", "kill after"}, make([]string, 60))
	}
	return slices.Concat(outages, killFaults, []string{"login page", "lost reply", "late"}, make([]string, 32))
}

// listShortRunFaults gives the first requests of each kind of write a kill and one other fault, and later ones none.
func listShortRunFaults(kind string, round int, random *rand.Rand) []string {
	switch {
	case kind == "read":
		return listLongRunFaults(kind, round, random)
	case round > 0:
		return []string{""}
	case kind == "model":
		return []string{"kill before", "error page", "cut short", "", "", "", "", ""}
	case kind == "proposal", kind == "reviews":
		return []string{"kill after", "late"}
	case kind == "reactions", kind == "notice", kind == "delete":
		return []string{"lost reply"}
	}
	return []string{killFaults[random.IntN(len(killFaults))], "lost reply"}
}
