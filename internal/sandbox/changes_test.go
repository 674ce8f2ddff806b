//go:build !unit

package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

// runOnHost runs script in dir, without any git configuration.
func runOnHost(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.Output()
	require.NoError(t, err, script)
	return string(output)
}

func readIndex(t testing.TB, dir string) (entries []sandbox.Entry) {
	for line := range strings.SplitSeq(strings.TrimSuffix(runOnHost(t, dir, "git ls-files -sz"), "\x00"), "\x00") {
		metadata, path, _ := strings.Cut(line, "\t")
		mode, err := strconv.ParseUint(metadata[:6], 8, 32)
		require.NoError(t, err)
		entries = append(entries, sandbox.Entry{Path: path, Mode: uint32(mode), Blob: strings.Fields(metadata)[1]})
	}
	return entries
}

// listGitChanges returns what git itself stages after script.
func listGitChanges(t *testing.T, dir, script string) (changes []sandbox.Change) {
	runOnHost(t, dir, script+"\ncd "+dir+"; git add -A")
	fields := strings.Split(runOnHost(t, dir, "git diff --cached --raw --no-abbrev --no-renames -z base"), "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		metadataFields := strings.Fields(fields[i])
		mode, err := strconv.ParseUint(metadataFields[1], 8, 32)
		require.NoError(t, err)
		change := sandbox.Change{Path: fields[i+1], Mode: uint32(mode), Deleted: mode == 0}
		if !change.Deleted {
			change.Data = []byte(runOnHost(t, dir, "git cat-file blob "+metadataFields[3]))
		}
		changes = append(changes, change)
	}
	return changes
}

func createRepository(t testing.TB, script string) string {
	dir := t.TempDir()
	runOnHost(t, dir, "git init -q; "+script+"\ngit add -Af; git tag base $(git write-tree)")
	return dir
}

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
const initialTreeScript = `
	mkdir -p a/deep b/deep gone remade to-file build sub
	for f in keep edit same touched moved exec to-dir to-link a.b a0 {a,b}/deep/f gone/{1,2} remade/{1,2} to-file/f build/{kept,edit} tracked.log sub/f; do echo $f >$f; done
	ln -s keep link; ln -s keep to-regular
	printf '\xef\xbb\xbfbuild/\r\n*.log\n!wanted.log\n/top\nnode_modules\n# comment\n\\#hash\nspace\\ \ntrail  \n**/cache/**\n!cache/keep\nx/**/y\n*.[oa]\n[!a-c]z\n{a,b}\nq?q\næ*\n[[:digit:]]n\n[bad\ndironly/\n' >.gitignore
	printf '!*.log\n/here\nin/side\n' >sub/.gitignore
	mkdir -p .git/info; printf 'excluded\nwanted.log\n' >.git/info/exclude`

//nolint:lll // The lines of a multi-line fixture cannot be wrapped.
func (s *conformanceSuite) testChanges(t *testing.T) {
	dir := createRepository(t, initialTreeScript)
	baseline := readIndex(t, dir)
	reference := createRepository(t, initialTreeScript)
	instance := s.openCheckout(t, dir)

	for _, script := range []string{
		`:`,
		`touch -r edit /tmp/time-$$; echo EDIT >edit; touch -r /tmp/time-$$ edit; rm /tmp/time-$$
		echo same >same; touch touched; mv moved renamed; chmod +x exec; : >empty
		ln -sfn edit link; rm to-regular; printf keep >to-regular; rm to-link; ln -s /etc/passwd to-link; ln -s a dir-link
		echo more >>build/edit; echo more >>tracked.log; mkfifo pipe; echo x >$'odd\xff\n name'`,
		`rm -r gone remade to-file to-dir; mkdir -p remade to-dir nothing/here; echo remade/1 >remade/1; echo f >to-file; echo f >to-dir/f
		mv a swap; mv b a; mv swap b`,
		`mkdir -p node_modules/p sub/{in,more/in,node_modules} cache k/cache x/1/2 dironly
		for f in build/new new.log wanted.log top sub/top node_modules/p/f sub/node_modules/f '#hash' '# comment' 'space ' space trail cache/{f,keep} k/cache/f \
			x/y x/1/2/y x/1/yy m.{o,c} dz az '{a,b}' qxq qq æble 1n nn '[bad' dironly/f sub/dironly sub/{s.log,here,more/here,in/side,more/in/side} excluded; do echo new >"$f"; done`,
		`echo edit >edit; rm -r build; rm sub/.gitignore sub/s.log sub/here sub/in/side; rm -r b; ln -s a b`,
	} {
		sandboxtest.RequireOutput(t, instance, "set -e\n"+script)
		changes, err := instance.ListChanges(t.Context(), baseline, 1<<20)
		require.NoError(t, err)
		require.Equal(t, listGitChanges(t, reference, script), changes, script)
	}

	changes, err := instance.ListChanges(t.Context(), readIndex(t, reference), 0)
	require.NoError(t, err)
	require.Empty(t, changes, "against a new baseline")

	sandboxtest.RequireOutput(t, instance, "dd if=/dev/null of=huge bs=1 seek=100G")
	_, err = instance.ListChanges(t.Context(), baseline, 1<<20)
	require.ErrorIs(t, err, sandbox.ErrTooLarge)
	require.ErrorContains(t, err, "huge")
}

func (s *conformanceSuite) testOmitted(t *testing.T) {
	dir := createRepository(t, `printf '*.log\nbuild/\ncache/\nold/\n' >.gitignore`)
	baseline := append(readIndex(t, dir), sandbox.Entry{Path: "module", Mode: 0o160000, Blob: strings.Repeat("1", 40)})
	runOnHost(t, dir, "mkdir module old; touch module/existing old/existing existing.log")
	instance := s.openCheckout(t, dir)
	sandboxtest.RequireOutput(t, instance, `mkdir -p build cache nested/.git
		touch new.log forced.log build/{1,2,3,4,5} cache/f module/new nested/.git/HEAD`)
	includedPaths := []string{"forced.log", "module/new", "missing", ".gitignore", "../outside"}

	changes, err := instance.ListChanges(t.Context(), baseline, 100, includedPaths...)
	require.NoError(t, err)
	require.Equal(t, []sandbox.Change{{Path: "forced.log", Mode: 0o100644, Data: []byte{}}}, changes)
	omittedPaths, err := instance.ListOmitted(t.Context(), baseline, includedPaths, "cache/")
	require.NoError(t, err)
	require.Equal(t, []string{"build/", "module/new", "nested/.git/HEAD", "new.log"}, omittedPaths)
}

func (s *conformanceSuite) testApplyChanges(t *testing.T) {
	dir := createRepository(t,
		"mkdir -p dir only/one module; for f in dir/f only/one/f file edit; do echo old >$f; done; ln -s dir link")
	baseline := append(readIndex(t, dir),
		sandbox.Entry{Path: "module", Mode: 0o160000, Blob: strings.Repeat("1", 40)},
		sandbox.Entry{Path: "not-checked-out", Mode: 0o160000, Blob: strings.Repeat("1", 40)})
	runOnHost(t, dir, "echo from setup >untracked")
	instance := s.openSandbox(t, sandbox.Spec{Mounts: []sandbox.Mount{
		{Source: dir, Target: sandbox.Workdir, Mode: sandbox.Scratch},
		{Source: filepath.Join(s.sharedDir, "public"), Target: "/work/mounted"},
	}})
	changes := []sandbox.Change{
		{Path: "dir", Mode: 0o120000, Data: []byte("edit")},
		{Path: "dir/f", Deleted: true},
		{Path: "edit", Mode: 0o100755, Data: []byte("new")},
		{Path: "file", Deleted: true},
		{Path: "file/inside", Mode: 0o100644, Data: []byte{}},
		{Path: "link", Deleted: true},
		{Path: "link/f", Mode: 0o100644, Data: []byte("not through the link")},
		{Path: "only/one/f", Deleted: true},
	}
	require.NoError(t, instance.ApplyChanges(t.Context(), changes))
	sandboxtest.RequireOutput(t, instance, "test ! -e only && echo x >module/inner")
	actual, err := instance.ListChanges(t.Context(), baseline, 100)
	require.NoError(t, err)
	require.Equal(t, changes, actual)

	for _, path := range []string{"../out", "/etc/passwd", ".git/config", ""} {
		require.ErrorContains(t, instance.ApplyChanges(t.Context(), []sandbox.Change{{Path: path}}),
			"not a path in the work tree")
	}
}

// BenchmarkChanges finds one edit among 11,000 files, in a new sandbox each time.
func BenchmarkChanges(b *testing.B) {
	files := map[string]string{}
	for i := range 11_000 {
		files[fmt.Sprintf("%d/%d/%d.go", i%30, i%1000, i)] = strconv.Itoa(i)
	}
	dir := sandboxtest.CreateDirectory(b, files)
	runOnHost(b, dir, "git init -q; git add -A")
	baseline, backend := readIndex(b, dir), sandboxtest.NewBackend(b)
	var openDuration, scanDuration, closeDuration time.Duration
	measureDuration := func(total *time.Duration, f func()) {
		start := time.Now()
		f()
		*total += time.Since(start)
	}
	for b.Loop() {
		var instance *sandbox.Instance
		measureDuration(&openDuration, func() {
			instance = sandboxtest.Open(b, backend,
				sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: sandbox.Workdir, Mode: sandbox.Scratch}}})
		})
		require.NoError(b, instance.WriteFile(b.Context(), "0/0/0.go", []byte("edited")))
		measureDuration(&scanDuration, func() {
			changes, err := instance.ListChanges(b.Context(), baseline, 100)
			require.NoError(b, err)
			require.Len(b, changes, 1)
		})
		measureDuration(&closeDuration, func() { require.NoError(b, instance.Close()) })
	}
	for unit, total := range map[string]time.Duration{
		"ms/open": openDuration, "ms/changes": scanDuration, "ms/close": closeDuration,
	} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
}
