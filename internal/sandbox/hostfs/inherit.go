package hostfs

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"samovar/internal/project"
	"samovar/internal/sandbox"
	"samovar/internal/sandbox/wire"
)

const (
	bundlePath    = wire.PrivateDir + "/ca.pem"
	systemBundles = "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem " +
		"/etc/ssl/cert.pem"
)

var bundleVariables = project.CollectFromToolchains(func(t *project.Toolchain) []string { return t.CABundleVariables })

// InheritedEnvironment is the part of the daemon's environment that every sandbox inherits.
type InheritedEnvironment struct {
	Env   []string
	Files map[string]string // by path in the sandbox
}

// InheritEnvironment returns a minimal environment that trusts the daemon's certificate authorities.
func InheritEnvironment() InheritedEnvironment {
	inheritedEnv := InheritedEnvironment{
		Env:   []string{"HOME=" + sandbox.Home, "USER=agent", "LOGNAME=agent", "LANG=C.UTF-8", "TERM=dumb"},
		Files: map[string]string{},
	}
	if bundle := joinCertificates(listBundleSources()); bundle != "" {
		inheritedEnv.Files[bundlePath] = bundle
		for _, name := range bundleVariables {
			inheritedEnv.Env = append(inheritedEnv.Env, name+"="+bundlePath)
		}
	}
	return inheritedEnv
}

func listBundleSources() (files []string) {
	if os.Getenv("SSL_CERT_FILE") == "" {
		files = strings.Fields(systemBundles)
	}
	for _, name := range bundleVariables {
		files = append(files, os.Getenv(name))
	}
	for _, dir := range filepath.SplitList(os.Getenv("SSL_CERT_DIR")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// joinCertificates concatenates the certificates in files. It drops other PEM blocks, which may be private keys.
func joinCertificates(files []string) string {
	var bundle strings.Builder
	seenCertificates := map[string]bool{}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		text = []byte(strings.TrimPrefix(string(text), "\ufeff"))
		for block, remainingPEM := pem.Decode(text); block != nil; block, remainingPEM = pem.Decode(remainingPEM) {
			if strings.HasSuffix(block.Type, "CERTIFICATE") && !seenCertificates[string(block.Bytes)] {
				seenCertificates[string(block.Bytes)] = true
				_ = pem.Encode(&bundle, block)
			}
		}
	}
	return bundle.String()
}
