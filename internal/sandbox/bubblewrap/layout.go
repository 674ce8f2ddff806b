package bubblewrap

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
	"samovar/internal/sandbox/wire"
)

// systemDirs are mounted entirely. With a merged /usr, the others are symlinks into it.
var systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"}

// systemConfigGlobs are the only files of /etc that are mounted: those that programs need, and none that holds a
// credential.
const systemConfigGlobs = `alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* localtime
	os-release debian_version
	protocols services mime.types fonts terminfo ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted
	pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/ca-trust crypto-policies java java-*
	maven/m2.conf maven/logging`

const maxCopiedFileBytes = 256 << 10

func buildIsolationArgs() []string {
	user := strconv.Itoa(sandbox.User)
	return []string{
		"--unshare-all", "--unshare-user", "--uid", user, "--gid", user, "--cap-drop", "ALL",
		"--hostname", "sandbox", "--die-with-parent", "--new-session", "--as-pid-1",
		"--dev", "/dev", "--proc", "/proc",
		// If the daemon is root, the sandbox's user owns the kernel's settings.
		"--ro-bind", "/proc/sys", "/proc/sys",
	}
}

func buildSystemArgs() (args []string) {
	for _, dir := range systemDirs {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	return args
}

// mountStep is the bwrap arguments that create target.
type mountStep struct {
	target string
	args   []string
}

// mountPlan collects the mounts of a sandbox. All writable data is on disk, in dir.
type mountPlan struct {
	dir          string
	hiddenPaths  []string
	steps        []mountStep
	exposedPaths []string // host paths that are mounted at the same path
	masks        []string // empty directories that are mounted over hidden ones
}

func (b *Backend) buildMountArgs(
	ctx context.Context, dir string, spec sandbox.Spec,
) (args []string, files []*os.File, err error) {
	_, mounts, err := hostfs.ResolveMounts(spec)
	if err != nil {
		return nil, nil, err
	}
	plan := &mountPlan{dir: dir, hiddenPaths: b.hiddenPaths}
	plan.addStep(wire.Executable, "--ro-bind", b.guestExecutable, wire.Executable)
	plan.addSystemMounts(b.tools.home)
	if err := plan.addPrivateMounts(mounts, b.inherited.Files, b.tools.files); err != nil {
		return nil, nil, err
	}
	paths := slices.Clone(b.tools.paths)
	for _, path := range spec.Settings.Mounts {
		paths = append(paths, filepath.Clean(path))
	}
	slices.Sort(paths)
	for _, path := range paths {
		plan.exposeHostPath(path)
	}
	for _, mount := range mounts {
		if err := plan.addMount(ctx, mount, b.supportsOverlays); err != nil {
			return nil, nil, err
		}
	}
	// A parent sorts before what is mounted inside it.
	slices.SortStableFunc(plan.steps, func(step, b mountStep) int { return strings.Compare(step.target, b.target) })
	for _, step := range plan.steps {
		if file := plan.openIfCopyable(step); file != nil {
			// The first of a program's extra files is its descriptor 3.
			step.args, files = []string{"--perms", "0644", "--file", strconv.Itoa(3 + len(files)), step.target},
				append(files, file)
		}
		args = append(args, step.args...)
	}
	// These mounts are in memory, and no limit would apply to writes.
	for _, target := range append(plan.masks, "/dev", "/") {
		args = append(args, "--remount-ro", target)
	}
	return append(args, "--chdir", "/"), files, nil
}

// openIfCopyable opens the source of step if it is a small config file that can be copied into the read-only root
// instead of mounted. bwrap rereads all earlier mounts for each new one, which dominates its start time.
func (p *mountPlan) openIfCopyable(step mountStep) *os.File {
	if !strings.HasPrefix(step.args[0], "--ro-bind") || !strings.HasPrefix(step.target, "/etc/") {
		return nil
	}
	coveringMounts := 0
	for _, otherStep := range p.steps {
		if otherStep.target != "/" && hostfs.IsWithin(step.target, otherStep.target) {
			coveringMounts++
		}
	}
	if fileInfo, err := os.Stat(step.args[1]); err != nil || coveringMounts > 1 || !fileInfo.Mode().IsRegular() ||
		fileInfo.Mode()&0o111 != 0 || fileInfo.Size() > maxCopiedFileBytes {
		return nil
	}
	file, _ := os.Open(step.args[1]) // an unreadable file is mounted instead
	return file
}

func (p *mountPlan) addStep(target string, args ...string) {
	p.steps = append(p.steps, mountStep{target, args})
}

func (p *mountPlan) addSystemMounts(home string) {
	p.addStep("/", buildSystemArgs()...)
	p.exposedPaths = slices.Clone(systemDirs)
	privatePaths := slices.Concat(p.hiddenPaths, []string{
		"/usr/etc", "/usr/local/etc", "/usr/local/src", "/usr/local/var",
	})
	if strings.HasPrefix(home, "/usr/home/") || strings.HasPrefix(home, "/usr/local/") {
		privatePaths = append(privatePaths, home)
	}
	for _, dir := range systemDirs {
		p.maskHiddenPaths(sandbox.Mount{Source: dir, Target: dir}, privatePaths)
	}
	for pattern := range strings.FieldsSeq(systemConfigGlobs) {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			p.exposeHostPath(path)
		}
	}
}

// exposeHostPath mounts path read-only at its [sandbox.MapHostPath], and masks the hidden paths in it.
func (p *mountPlan) exposeHostPath(path string) {
	mount := sandbox.Mount{Source: hostfs.ResolveSymlinks(path), Target: sandbox.MapHostPath(path)}
	if p.isVisible(path) {
		if mount.Source != path && !slices.ContainsFunc(p.hiddenPaths, func(dir string) bool {
			return hostfs.IsWithin(mount.Source, dir)
		}) {
			p.exposeHostPath(mount.Source) // the symlink is already visible, but its target may not be
		}
		return
	}
	p.exposedPaths = append(p.exposedPaths, path)
	p.addStep(mount.Target, "--ro-bind-try", mount.Source, mount.Target)
	p.maskHiddenPaths(mount, p.hiddenPaths)
}

// isVisible reports whether the innermost mount over path exposes the host's files.
func (p *mountPlan) isVisible(path string) bool {
	getLongestMatch := func(dirs []string) (maxLength int) {
		for _, dir := range dirs {
			if hostfs.IsWithin(path, dir) {
				maxLength = max(maxLength, len(dir))
			}
		}
		return maxLength
	}
	return getLongestMatch(p.exposedPaths) > getLongestMatch(p.masks)
}

func (p *mountPlan) emptyFilePath() string { return filepath.Join(p.dir, "empty") }

func (p *mountPlan) maskHiddenPaths(mount sandbox.Mount, hiddenPaths []string) {
	for _, hidden := range hostfs.FindHiddenPaths(mount, hiddenPaths) {
		if fileInfo, err := os.Lstat(hidden.Source); err != nil {
			continue
		} else if fileInfo.IsDir() {
			p.addStep(hidden.Target, "--tmpfs", hidden.Target)
			p.masks = append(p.masks, hidden.Target)
		} else if fileInfo.Mode().IsRegular() {
			p.addStep(hidden.Target, "--ro-bind", p.emptyFilePath(), hidden.Target)
		}
	}
}

// addPrivateMounts adds the sandbox's own writable directories and config files.
func (p *mountPlan) addPrivateMounts(mounts []sandbox.Mount, extraFiles ...map[string]string) error {
	for _, target := range []string{"/tmp", "/var/tmp", "/dev/shm", sandbox.Home, sandbox.Workdir} {
		if slices.ContainsFunc(mounts, func(mount sandbox.Mount) bool { return mount.Target == target }) {
			continue
		}
		source, err := createSubdirectory(p.dir, strconv.Itoa(len(p.steps)))
		if err != nil {
			return err
		}
		p.addStep(target, "--bind", source, target)
	}
	files := map[string]string{
		"/etc/passwd":        "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n" + hostfs.PasswdEntry(),
		"/etc/group":         fmt.Sprintf("root:x:0:\nagent:x:%d:\nnogroup:x:65534:\n", sandbox.User),
		"/etc/hosts":         "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n",
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
	}
	for _, m := range extraFiles {
		maps.Copy(files, m)
	}
	if err := os.WriteFile(p.emptyFilePath(), nil, 0o600); err != nil {
		return err
	}
	for target, text := range files {
		source := filepath.Join(p.dir, strconv.Itoa(len(p.steps)))
		if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
			return err
		}
		p.addStep(target, "--ro-bind", source, target)
	}
	return nil
}

func (p *mountPlan) addMount(ctx context.Context, mount sandbox.Mount, overlays bool) error {
	switch mount.Mode {
	case sandbox.ReadOnly:
		p.addStep(mount.Target, "--ro-bind", mount.Source, mount.Target)
		return nil
	case sandbox.Writable:
		p.addStep(mount.Target, "--bind", mount.Source, mount.Target)
		return nil
	case sandbox.Scratch:
	}
	dir, err := createSubdirectory(p.dir, strconv.Itoa(len(p.steps)))
	if err != nil {
		return err
	}
	if overlays {
		args, err := buildOverlayArgs(dir, mount)
		p.addStep(mount.Target, args...)
		return err
	}
	// cp preserves the times, links and modes that build caches rely on, and uses reflinks where it can.
	if output, err := exec.CommandContext(ctx, "/bin/cp", "-a", mount.Source+"/.", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %.300q (%w)", mount.Source, output, err)
	}
	p.addStep(mount.Target, "--bind", dir, mount.Target)
	return nil
}

func buildOverlayArgs(dir string, mount sandbox.Mount) ([]string, error) {
	upperDir, err := createSubdirectory(dir, "upper")
	if err != nil {
		return nil, err
	}
	workDir, err := createSubdirectory(dir, "work")
	args := []string{"--overlay-src", mount.Source, "--overlay", upperDir, workDir, mount.Target}
	if mount.Target == sandbox.Workdir {
		args = append(args, "--ro-bind", upperDir, wire.UpperDir)
	}
	return args, err
}
