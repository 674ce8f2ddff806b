package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"

	"samovar/internal/gate"
	"samovar/internal/sandbox/wire"
)

const (
	// minFreeBytes is the free space that a session needs to start.
	minFreeBytes = 16 << 20
	// sufficientFreeBytes is the free space above which a command's ENOSPC is attributed to the command, not to the
	// disk.
	sufficientFreeBytes = 1 << 30
)

// IsDiskFull reports whether err comes from a full disk. It matches the message, since git and the sandbox return no
// errno.
func IsDiskFull(err error) bool { return err != nil && mentionsDiskFull(err.Error()) }

func mentionsDiskFull(output string) bool {
	output = strings.ToLower(output)
	return strings.Contains(output, syscall.ENOSPC.Error()) || strings.Contains(output, "quota exceeded")
}

// requireFreeSpace returns an error that satisfies [IsDiskFull] if StateDir has fewer than bytes free.
func (r *Runner) requireFreeSpace(bytes uint64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(r.StateDir, &disk); err == nil && disk.Blocks > 0 &&
		disk.Bavail*uint64(disk.Bsize) < bytes {
		return fmt.Errorf("%s: %w: free some space; the work then resumes automatically", r.StateDir, syscall.ENOSPC)
	}
	return nil
}

// checkDiskFull returns an error if a command with this output failed because the host's disk is full. Exceeding the
// sandbox's disk limit is the command's own failure.
func (r *Runner) checkDiskFull(output string) error {
	if !mentionsDiskFull(output) || strings.Contains(output, wire.DiskSetting) {
		return nil
	}
	return r.requireFreeSpace(sufficientFreeBytes)
}

// CheckCache is the gates' cache without the results that a full disk may have caused.
type CheckCache struct{ gate.Cache }

// Put stores result under key, unless it mentions a full disk.
func (c CheckCache) Put(ctx context.Context, key string, result any) error {
	encodedResult, err := json.Marshal(result)
	if err != nil || mentionsDiskFull(string(encodedResult)) {
		return err
	}
	return c.Cache.Put(ctx, key, result)
}
