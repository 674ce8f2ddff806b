package gitea

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// writeHostKey writes an SSH host key, because Gitea takes seconds to generate its own RSA key.
func (s *Server) writeHostKey(port int) error {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(privateKey)
	if err != nil {
		return err
	}
	// RFC 8709: the algorithm's name and the key, each after its length.
	wire := append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), publicKey...)
	s.SSHURL, s.KnownHosts = fmt.Sprintf("ssh://git@127.0.0.1:%d", port), filepath.Join(s.dir, "known_hosts")
	return errors.Join(
		os.WriteFile(filepath.Join(s.dir, "host_key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
			0o600),
		os.WriteFile(s.KnownHosts,
			fmt.Appendf(nil, "[127.0.0.1]:%d ssh-ed25519 %s\n", port, base64.StdEncoding.EncodeToString(wire)), 0o600),
	)
}
