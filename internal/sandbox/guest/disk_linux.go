package guest

import (
	"fmt"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"samovar/internal/sandbox/wire"
)

const (
	// Below reserveBytes of free space, a sandbox may not use more than remains free, so that the
	// daemon can still write. One that uses at most minCountedBytes is not the cause of a full disk.
	reserveBytes    = 2 << 30
	minCountedBytes = 64 << 20
	// slackBytes is what a sandbox that is over its limit may still write, such as while it deletes files.
	slackBytes = 1 << 20
	// minWalkInterval is the time between walks while the free space gives no reason for one.
	minWalkInterval = 5 * time.Second
)

// diskMonitor measures the disk space of the files that were written since the sandbox started.
//
// A walk is slow in a large checkout, so it samples the free space, and walks only when the
// decreases since the last walk could have exceeded the limit.
type diskMonitor struct {
	limitBytes int64
	startTime  unix.Timespec

	mu        sync.Mutex
	freeBytes int64
	// estimatedBytes is the result of the last walk plus every later decrease of freeBytes.
	estimatedBytes int64
	// toleratedBytes is the usage that has been reported already.
	toleratedBytes int64
	nextWalk       time.Time
	lastNotice     string
}

// startDiskMonitor has a goroutine of its own, so that a walk does not delay the other limits.
func (p *processTable) startDiskMonitor(limitBytes int64) {
	monitor := &diskMonitor{
		limitBytes: limitBytes, startTime: getFileClockTime(),
		freeBytes: getFreeBytes(), nextWalk: time.Now().Add(minWalkInterval),
	}
	p.disk.Store(monitor)
	go func() {
		for {
			time.Sleep(pollInterval)
			monitor.mu.Lock()
			p.enforceDiskLimit(monitor)
			monitor.mu.Unlock()
		}
	}()
}

// checkDiskLimit enforces the limit after a command. It returns the last notice if diskNoticeCount
// is then above noticeCount.
func (p *processTable) checkDiskLimit(noticeCount int64) string {
	monitor := p.disk.Load()
	if monitor == nil {
		return ""
	}
	monitor.mu.Lock()
	defer monitor.mu.Unlock()
	if monitor.toleratedBytes > 0 {
		monitor.nextWalk = time.Time{} // the command may have deleted files, which lowers toleratedBytes
	}
	p.enforceDiskLimit(monitor)
	if p.diskNoticeCount.Load() > noticeCount {
		return monitor.lastNotice
	}
	return ""
}

// enforceDiskLimit kills every process if the sandbox is over its limit. The caller holds m.mu.
func (p *processTable) enforceDiskLimit(monitor *diskMonitor) {
	freeBytes := getFreeBytes()
	monitor.estimatedBytes += max(0, monitor.freeBytes-freeBytes)
	monitor.freeBytes = freeBytes
	mayExceed := monitor.describeExcess(monitor.estimatedBytes) != ""
	if !mayExceed && time.Now().Before(monitor.nextWalk) {
		return
	}
	walkStart := time.Now()
	// A command can observe a changed mode, so unreadable directories are entered only if the limit is in question.
	measuredBytes, isComplete := measureWrittenBytes(monitor.startTime, mayExceed)
	if isComplete || mayExceed || measuredBytes > monitor.estimatedBytes {
		monitor.estimatedBytes = measuredBytes
	}
	monitor.nextWalk = time.Now().Add(max(minWalkInterval, 50*time.Since(walkStart)))
	if monitor.estimatedBytes <= min(monitor.limitBytes, max(monitor.freeBytes, minCountedBytes)) {
		monitor.toleratedBytes = 0
	}
	monitor.toleratedBytes = min(monitor.toleratedBytes, monitor.estimatedBytes+slackBytes)
	if notice := monitor.describeExcess(monitor.estimatedBytes); notice != "" {
		monitor.lastNotice = notice
		p.diskNoticeCount.Add(1)
		p.killWithNotice(-1, notice)
		monitor.estimatedBytes, _ = measureWrittenBytes(monitor.startTime, true)
		monitor.freeBytes = getFreeBytes()
		monitor.toleratedBytes = monitor.estimatedBytes + slackBytes
	}
}

// describeExcess returns "" if usedBytes is allowed.
func (m *diskMonitor) describeExcess(usedBytes int64) string {
	switch {
	case usedBytes <= m.toleratedBytes:
	case usedBytes > m.limitBytes:
		return fmt.Sprintf("all processes were killed for passing the limit of %d MiB of disk space (%s)",
			m.limitBytes>>20, wire.DiskSetting)
	case m.freeBytes < reserveBytes && usedBytes > max(m.freeBytes, minCountedBytes):
		return fmt.Sprintf("all processes were killed for writing %d MiB to a disk that has only %d MiB left; "+
			"write less, or free enough space for the limit of %d MiB (%s)",
			usedBytes>>20, m.freeBytes>>20, m.limitBytes>>20, wire.DiskSetting)
	}
	return ""
}

// getFreeBytes reads the file system of /tmp, which holds all of a sandbox's scratch data.
func getFreeBytes() int64 {
	var stat unix.Statfs_t
	if unix.Statfs("/tmp", &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(stat.Bavail) * stat.Bsize
}

// measureWrittenBytes sums the blocks of the files whose change time is at least since: those in
// writable mounts, and those that are deleted but still open. With mayChmod it makes an unreadable directory
// readable while it is in it. isComplete is false if it skipped one.
func measureWrittenBytes(changedSince unix.Timespec, mayChmod bool) (totalBytes int64, isComplete bool) {
	isComplete = true
	countedInodes := map[[2]uint64]bool{}
	count := func(stat *unix.Stat_t) {
		inode := [2]uint64{stat.Dev, stat.Ino}
		if stat.Ctim.Nano() >= changedSince.Nano() && !countedInodes[inode] {
			totalBytes += stat.Blocks * 512
			countedInodes[inode] = true
		}
	}
	mounts := listMounts()
	var walkPath func(file string)
	walkPath = func(file string) {
		var stat unix.Stat_t
		if unix.Lstat(file, &stat) != nil {
			return
		}
		count(&stat)
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			return
		}
		const readAndSearch = unix.S_IRUSR | unix.S_IXUSR
		if mode := stat.Mode &^ unix.S_IFMT; mode&readAndSearch != readAndSearch {
			if mayChmod && unix.Chmod(file, mode|readAndSearch) == nil {
				defer restoreMode(file, mode|readAndSearch, mode)
			} else {
				isComplete = false
			}
		}
		for _, name := range listDirectory(file) {
			child := path.Join(file, name)
			if _, isMountPoint := mounts[child]; !isMountPoint {
				walkPath(child)
			}
		}
	}
	for mountPoint, isWritable := range mounts {
		if isWritable {
			walkPath(mountPoint)
		}
	}
	for _, pid := range listOtherProcesses() {
		for _, descriptor := range listDirectory("/proc/" + pid + "/fd") {
			var stat unix.Stat_t
			if unix.Stat("/proc/"+pid+"/fd/"+descriptor, &stat) == nil && stat.Nlink == 0 {
				count(&stat)
			}
		}
	}
	return totalBytes, isComplete
}

// restoreMode sets originalMode, unless a command has changed the mode from temporaryMode.
func restoreMode(dir string, temporaryMode, originalMode uint32) {
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) == nil && stat.Mode == unix.S_IFDIR|temporaryMode {
		_ = unix.Chmod(dir, originalMode) // it fails only if dir was removed meanwhile
	}
}

// listMounts maps each mount point to whether files can be stored in it. See proc_mounts(5).
func listMounts() map[string]bool {
	table, _ := os.ReadFile("/proc/self/mounts") // listOtherProcesses ends the guest if /proc is unreadable
	mounts := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, " ")
		mountPoint, err := strconv.Unquote(`"` + fields[1] + `"`) // the table has octal escapes
		if err == nil {
			isVirtual := slices.Contains([]string{"proc", "sysfs", "devpts", "mqueue", "cgroup", "cgroup2"}, fields[2])
			mounts[mountPoint] = !isVirtual && strings.HasPrefix(fields[3], "rw")
		}
	}
	return mounts
}
