package git

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The errors of remote operations. Test with errors.Is.
var (
	ErrBranchMoved = errors.New("the branch has moved")
	ErrRejected    = errors.New("the server rejected the push")
	ErrAuth        = errors.New("no access to the repository")
	ErrUnreachable = errors.New("the git server cannot be reached")
)

// Remote is a repository on a server. Token is for HTTP; SSHKey and KnownHosts name files, for SSH.
type Remote struct{ URL, Token, SSHKey, KnownHosts string }

// transferTimeout ends a transfer that is very slow, or whose SSH server responds but makes no progress.
const transferTimeout = 30 * time.Minute

// runRemoteCommand runs `git ARGS -- URL REFSPECS`.
func (m *Mirror) runRemoteCommand(
	ctx context.Context, remote Remote, args []string, refspecs ...string,
) (string, error) {
	env, err := remote.buildEnvironment(m.stallTimeout)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, transferTimeout,
		fmt.Errorf("%w: timed out after %s", ErrUnreachable, transferTimeout))
	defer cancel()
	cmd := m.newCommand(ctx, append(append(args, "--", remote.URL), refspecs...)...)
	cmd.Env = append(cmd.Env, env...)
	output, err := runCommand(ctx, cmd)
	if gitErr := (*gitError)(nil); errors.As(err, &gitErr) {
		gitErr.stderr = remote.redact(gitErr.stderr)
		err = classifyRemoteError(gitErr)
	}
	return remote.redact(output), err
}

func (r Remote) encodeBasicAuth() string {
	return base64.StdEncoding.EncodeToString([]byte("samovar:" + r.Token))
}

// redact removes the token from the output of a server that echoes a request.
func (r Remote) redact(output string) string {
	if r.Token == "" {
		return output
	}
	return strings.NewReplacer(r.encodeBasicAuth(), "[token]", r.Token, "[token]").Replace(output)
}

func (r Remote) buildEnvironment(stallTimeout time.Duration) ([]string, error) {
	if lowerURL := strings.ToLower(r.URL); strings.HasPrefix(lowerURL, "http:") ||
		strings.HasPrefix(lowerURL, "https:") {
		if u, err := url.Parse(r.URL); err != nil || u.User != nil {
			return nil, errors.New("the git URL is malformed or holds a user name or password; give a plain URL, " +
				"and the token on its own")
		}
	}
	env := []string{
		"GIT_ALLOW_PROTOCOL=http:https:ssh:file", "GIT_SSH_VARIANT=ssh",
		"GIT_SSH_COMMAND=" + r.buildSSHCommand(stallTimeout),
	}
	for _, name := range []string{
		"http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
	} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	// Go reads these two variables and git does not, but both must reach the same server.
	for gitVariable, goVariable := range map[string]string{
		"GIT_SSL_CAINFO": "SSL_CERT_FILE", "http_proxy": "HTTP_PROXY",
	} {
		if os.Getenv(gitVariable) == "" && os.Getenv(goVariable) != "" {
			env = append(env, gitVariable+"="+os.Getenv(goVariable))
		}
	}
	settings := [][2]string{
		{"http.followRedirects", "false"},
		{"http.lowSpeedLimit", "1"},
		{"http.lowSpeedTime", fmt.Sprint(int(stallTimeout.Seconds()))},
	}
	if r.Token != "" {
		settings = append(settings, [2]string{"http.extraHeader", "Authorization: Basic " + r.encodeBasicAuth()})
	}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))), nil
}

// buildSSHCommand uses the one key and trusts only the pinned host keys.
func (r Remote) buildSSHCommand(stallTimeout time.Duration) string {
	command := "ssh -F /dev/null"
	for _, option := range []string{
		"IdentityFile=" + quoteSSHPath(r.SSHKey), "IdentitiesOnly=yes", "IdentityAgent=none", "BatchMode=yes",
		"UserKnownHostsFile=" + quoteSSHPath(r.KnownHosts), "GlobalKnownHostsFile=/dev/null",
		"StrictHostKeyChecking=yes", "UpdateHostKeys=no", "CheckHostIP=no",
		fmt.Sprint("ConnectTimeout=", int(stallTimeout.Seconds())),
		fmt.Sprint("ServerAliveInterval=", int(stallTimeout.Seconds())), "ServerAliveCountMax=1",
	} {
		command += " -o '" + strings.ReplaceAll(option, "'", `'\''`) + "'"
	}
	return command
}

func quoteSSHPath(path string) string {
	if path == "" {
		return os.DevNull
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(path) + `"`
}

// classifyRemoteError classifies an error by git's message, which LC_ALL=C keeps stable.
func classifyRemoteError(gitErr *gitError) error {
	stderrContains := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(gitErr.stderr, phrase) {
				return true
			}
		}
		return false
	}
	switch {
	case stderrContains("Host key verification failed"):
		return fmt.Errorf(
			"%w: the server's host key is not the one in push.known_hosts (see ssh-keyscan -p PORT HOST): %w", ErrAuth,
			gitErr)
	case stderrContains("could not read Username", "Authentication failed", "returned error: 401"):
		return fmt.Errorf("%w: the server refused the token; make a new one with the write:repository scope", ErrAuth)
	case stderrContains("returned error: 30"):
		return fmt.Errorf("%w: the server redirects, and the token does not follow; use the new address: %w", ErrAuth,
			gitErr)
	case stderrContains("returned error: 403", "returned error: 404", "' not found", "Permission denied",
		"not authorized", "does not appear to be a git repository", "Cannot find repository"):
		return fmt.Errorf("%w: check its name and the rights of the account or key: %w", ErrAuth, gitErr)
	case stderrContains("mismatched algorithms", "does not support this repository's hash algorithm"):
		return fmt.Errorf("the repository uses SHA-256 object names, and Samovar works with SHA-1 only: %w", gitErr)
	case stderrContains("returned error: 413", "HTTP 413"):
		return fmt.Errorf("%w: it is too large for the server or its proxy: %w", ErrRejected, gitErr)
	case stderrContains("unable to access", "RPC failed", "early EOF", "hung up", "unexpected disconnect",
		"Could not read from remote", "is this a git repository"):
		return fmt.Errorf("%w: %w", ErrUnreachable, gitErr)
	}
	return gitErr
}
