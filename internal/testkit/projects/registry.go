// Package projects holds small real projects for tests, each with a bug and a
// dependency, and a package registry on loopback that serves those dependencies.
package projects

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// Project is a repository whose one test passes although Add, in it, subtracts.
type Project struct {
	Files map[string]string
	// Test adds a test that fails until Fix is applied too.
	Test, Fix map[string]string
	// AddDependency changes a manifest, and adds a test that needs the new package. Lock files are left as they are.
	AddDependency map[string]string
}

// Registry serves the packages "greet" and "shout" to Go, pip, npm and Cargo.
type Registry struct {
	// Host is address and port, for sandbox.allow_hosts.
	Host     string
	url      string
	files    map[string][]byte
	requests atomic.Int64
}

var packageNames = []string{"greet", "shout"}

// NewRegistry starts a registry that ends with the test.
func NewRegistry(t testing.TB) *Registry {
	r := &Registry{files: map[string][]byte{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		data, found := r.files[req.URL.Path]
		if !found {
			http.NotFound(w, req)
			return
		}
		if strings.HasSuffix(req.URL.Path, "/") {
			w.Header().Set("Content-Type", "text/html")
		}
		_, _ = w.Write(data)
	}))
	r.Host = server.Listener.Addr().String()
	r.url = "http://" + r.Host
	r.files["/cargo/config.json"] = []byte(`{"dl":"` + r.url + `/cargo/crates"}`)
	for _, name := range packageNames {
		r.publishGo(name)
		r.publishPython(name)
		r.publishNode(name)
		r.publishRust(name)
	}
	server.Start()
	t.Cleanup(server.Close)
	return r
}

// Env holds the variables, for the daemon's environment, that point package managers at the registry.
func (r *Registry) Env() []string {
	return []string{
		"GOPROXY=" + r.url + "/go", "GOSUMDB=off",
		"PIP_INDEX_URL=" + r.url + "/python",
		"npm_config_registry=" + r.url + "/node/",
		"CARGO_REGISTRIES_LOCAL_INDEX=sparse+" + r.url + "/cargo/",
	}
}

// RequestCount is how many requests the registry has had.
func (r *Registry) RequestCount() int { return int(r.requests.Load()) }

// The archives are written to memory, which cannot fail.

func createZip(files map[string]string) []byte {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, _ := archive.Create(name)
		_, _ = w.Write([]byte(files[name]))
	}
	_ = archive.Close()
	return buf.Bytes()
}

func createTarGz(files map[string]string) []byte {
	var buf bytes.Buffer
	gzipWriter := gzip.NewWriter(&buf)
	archive := tar.NewWriter(gzipWriter)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = archive.Write([]byte(files[name]))
	}
	_ = archive.Close()
	_ = gzipWriter.Close()
	return buf.Bytes()
}
