package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clockTickDuration is the unit of the times in /proc.
const clockTickDuration = 10 * time.Millisecond

// process is a line of /proc/PID/stat; see proc_pid_stat(5).
type process struct {
	pid, parent int
	state       string
	// cpuTime includes that of the children which it has waited for.
	cpuTime time.Duration
}

func (p process) isBusy() bool { return p.state == "R" || p.state == "D" }

// listProcessTree returns a process, and then all that are below it.
func listProcessTree(root int) []process {
	var foundProcesses []process
	children := map[int][]process{}
	for _, entry := range must(os.ReadDir("/proc")) {
		pid, err := strconv.Atoi(entry.Name())
		stat, readErr := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil || readErr != nil {
			continue
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		p := process{pid: pid, state: fields[0], parent: must(strconv.Atoi(fields[1]))}
		for _, ticks := range fields[11:15] {
			p.cpuTime += time.Duration(must(strconv.Atoi(ticks))) * clockTickDuration
		}
		children[p.parent] = append(children[p.parent], p)
		if pid == root {
			foundProcesses = append(foundProcesses, p)
		}
	}
	abortUnless(len(foundProcesses) == 1, "process %d has ended", root)
	for i := 0; i < len(foundProcesses); i++ {
		foundProcesses = append(foundProcesses, children[foundProcesses[i].pid]...)
	}
	return foundProcesses
}

func listDescendants(root int) []process { return listProcessTree(root)[1:] }

func readCPUTime(processes []process) (total time.Duration) {
	for _, p := range processes {
		total += p.cpuTime
	}
	return total
}

// readMemory sums a field of smaps_rollup, such as Pss, over a process and all below it, in MiB.
func readMemory(root int, field string) (total float64) {
	for _, p := range listProcessTree(root) {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.pid)) // it may have ended
		words := strings.Fields(string(rollup))
		if i := slices.Index(words, field+":"); i >= 0 {
			total += must(strconv.ParseFloat(words[i+1], 64)) / 1024
		}
	}
	return total
}

func readLoadAverage() string { return strings.Fields(string(must(os.ReadFile("/proc/loadavg"))))[0] }
