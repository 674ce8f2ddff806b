package guest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

const pollInterval = 50 * time.Millisecond

// enforceLimits enforces maxMemoryBytes and maxProcesses, either of which is unlimited if zero.
//
// It polls and kills, because that works everywhere: control groups are often unavailable, root is exempt from
// RLIMIT_NPROC, and a limit on address space breaks Go, Node and the JVM.
func (p *processTable) enforceLimits(maxMemoryBytes int64, maxProcesses int) {
	if maxProcesses > 0 {
		setKernelTaskLimit(maxProcesses)
	}
	for delay := pollInterval; maxMemoryBytes > 0 || maxProcesses > 0; {
		time.Sleep(delay)
		start := time.Now()
		p.checkLimits(maxMemoryBytes, maxProcesses)
		// Measuring many processes is expensive, so this uses at most a tenth of a core.
		delay = min(max(pollInterval, 10*time.Since(start)), 5*pollInterval)
	}
}

// setKernelTaskLimit makes the kernel reject a burst of forks between two polls. The kernel counts per sandbox only in
// the sandbox's own user namespace, from Linux 5.14.
func setKernelTaskLimit(maxProcesses int) {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	ids, _ := os.ReadFile("/proc/self/uid_map")
	if mapping := strings.Fields(string(ids)); len(mapping) == 3 && mapping[2] == "1" && major*1000+minor >= 5014 {
		limit := uint64(wire.GetKernelTaskLimit(maxProcesses))
		_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit})
	}
}

func (p *processTable) checkLimits(maxMemoryBytes int64, maxProcesses int) {
	pids := listOtherProcesses()
	threads, residentBytes := int64(len(pids)), int64(0)
	exceedsTaskLimit := func() bool {
		return maxProcesses > 0 && (len(pids) > maxProcesses || threads > int64(wire.GetThreadLimit(maxProcesses)))
	}
	for _, pid := range pids {
		if exceedsTaskLimit() {
			break
		}
		threadCount, size := readProcessUsage(pid)
		threads, residentBytes = threads+threadCount-1, residentBytes+size
	}
	if exceedsTaskLimit() {
		// A program that keeps forking can only be stopped by killing all processes at once.
		p.killWithNotice(-1,
			fmt.Sprintf(
				"all processes were killed for passing the limit of %d processes or %d threads (sandbox.processes)",
				maxProcesses, wire.GetThreadLimit(maxProcesses)))
		return
	}
	if maxMemoryBytes == 0 || residentBytes <= maxMemoryBytes {
		return
	}
	// Forked processes share pages, so count each page once before killing a process.
	var total, largestBytes int64
	var largestPID string
	for _, pid := range pids {
		var usedBytes int64
		if smaps, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup"); bytes.Contains(smaps, []byte("\nPss_Anon:")) {
			usedBytes = sumProcFields(smaps, "Pss_Anon", "Pss_Shmem", "SwapPss") << 10
		} else {
			_, usedBytes = readProcessUsage(pid)
		}
		total += usedBytes
		if usedBytes > largestBytes {
			largestPID, largestBytes = pid, usedBytes
		}
	}
	if pid, err := strconv.Atoi(largestPID); err == nil && total > maxMemoryBytes {
		p.killWithNotice(pid,
			fmt.Sprintf("the largest process was killed for passing the limit of %d MiB of memory (sandbox.memory_mb)",
				maxMemoryBytes>>20))
	}
}

// readProcessUsage excludes file-backed pages, which the kernel can reclaim.
func readProcessUsage(pid string) (threads, memory int64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	return sumProcFields(status, "Threads"), sumProcFields(status, "RssAnon", "RssShmem", "VmSwap") << 10
}

// killWithNotice kills pid, or all but the guest if pid is -1, and adds notice to the output of the running commands.
func (p *processTable) killWithNotice(pid int, notice string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = unix.Kill(pid, unix.SIGKILL)
	for _, child := range p.running {
		child.limitNotice = notice
	}
}

func listOtherProcesses() (pids []string) {
	procEntries := listDirectory("/proc")
	if len(procEntries) == 0 {
		fmt.Fprintln(os.Stderr, "the guest cannot read /proc, and so cannot enforce the sandbox's limits")
		os.Exit(1)
	}
	for _, name := range procEntries {
		if name != "1" && name[0] >= '1' && name[0] <= '9' {
			pids = append(pids, name)
		}
	}
	return pids
}

// sumProcFields adds the values of keys in lines of the form "Key: 123 kB".
func sumProcFields(text []byte, keys ...string) (total int64) {
	for _, key := range keys {
		_, remainingText, _ := bytes.Cut(text, []byte("\n"+key+":"))
		for field := range bytes.FieldsSeq(remainingText) {
			n, _ := strconv.ParseInt(string(field), 10, 64)
			total += n
			break
		}
	}
	return total
}

// listDirectory returns the unsorted names in dir, or nil if it is unreadable.
func listDirectory(dir string) []string {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	list, _ := f.Readdirnames(-1)
	return list
}
