// Packaging turns built programs into archives, deb and RPM packages, and their checksums.
// It runs in the root of the checkout, through `make packages`.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// release builds the artifacts of one version.
type release struct {
	buildDir, outputDir, version string
	checksums                    strings.Builder
}

// packageFile is one packaged file, with its path in an archive and its path on an installed system.
type packageFile struct {
	source, archivePath, installPath string
	mode                             os.FileMode
}

func main() {
	log.SetFlags(0)
	r := &release{}
	flag.StringVar(&r.buildDir, "build", "", "the `directory` with OS-ARCH/samovar for each platform")
	flag.StringVar(&r.outputDir, "out", "", "the `directory` for the artifacts")
	flag.StringVar(&r.version, "version", "", "the output of git describe")
	completer := flag.String("completer", "", "a samovar `program` that runs here")
	flag.Parse()
	r.version = toPackageVersion(r.version)
	if err := r.buildAll(*completer, flag.Args()); err != nil {
		log.Fatal("packaging: ", err)
	}
}

// toPackageVersion converts the output of git describe to a version that dpkg and RPM sort correctly: a pre-release
// before its release, and a later commit after it.
func toPackageVersion(described string) string {
	parts := regexp.MustCompile(`^v?(\d+\.\d+\.\d+)(-.+?)??(-\d+-g[0-9a-f]+)?(-dirty)?$`).FindStringSubmatch(described)
	joinWithDots := func(s string) string {
		return regexp.MustCompile(`[^0-9A-Za-z]+`).ReplaceAllString(strings.TrimPrefix(s, "-"), ".")
	}
	if parts == nil {
		return strings.TrimSuffix("0.0.0+"+joinWithDots(described), "+")
	}
	version := parts[1]
	if parts[2] != "" {
		version += "~" + joinWithDots(parts[2])
	}
	if later := parts[3] + parts[4]; later != "" {
		version += "+" + joinWithDots(later)
	}
	return version
}

func (r *release) buildAll(completer string, platforms []string) error {
	common, err := r.generateCompletions(completer)
	if err = errors.Join(err, os.MkdirAll(r.outputDir, 0o755)); err != nil {
		return err
	}
	common = append(common, packageFile{"LICENSE", "LICENSE", "/usr/share/doc/samovar/copyright", 0o644})
	pages, _ := filepath.Glob("*.md")
	docs, _ := filepath.Glob("docs/*.*")
	for _, page := range append(pages, docs...) {
		common = append(common, packageFile{page, page, "/usr/share/doc/samovar/" + page, 0o644})
	}
	for _, platform := range platforms {
		if err := r.packagePlatform(platform, common); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return os.WriteFile(filepath.Join(r.outputDir, "SHA256SUMS"), []byte(r.checksums.String()), 0o644)
}

func (r *release) generateCompletions(completer string) (files []packageFile, err error) {
	for _, shell := range [][2]string{
		{"bash", "/usr/share/bash-completion/completions/samovar"},
		{"zsh", zshCompletion},
		{"fish", "/usr/share/fish/vendor_completions.d/samovar.fish"},
	} {
		script, err := exec.Command(completer, "completion", shell[0]).Output()
		source := filepath.Join(r.buildDir, "samovar."+shell[0])
		if err = errors.Join(err, os.WriteFile(source, script, 0o644)); err != nil {
			return nil, fmt.Errorf("completions for %s: %w", shell[0], err)
		}
		files = append(files, packageFile{source, "completions/" + filepath.Base(shell[1]), shell[1], 0o644})
	}
	return files, nil
}

func (r *release) packagePlatform(platform string, common []packageFile) error {
	goos, arch, _ := strings.Cut(platform, "-")
	files := append([]packageFile{
		{filepath.Join(r.buildDir, platform, "samovar"), "samovar", "/usr/bin/samovar", 0o755},
	}, common...)
	var formats []string
	if goos == "linux" {
		formats = []string{"deb", "rpm"}
		files = append(files, packageFile{
			"internal/install/samovar.service", "samovar.service", "/usr/lib/systemd/user/samovar.service", 0o644,
		})
	} else {
		// Containers run the Linux build, which Samovar expects in the directory of its own executable.
		files = append(files, packageFile{
			source: filepath.Join(r.buildDir, "linux-"+arch, "samovar"), archivePath: "samovar-linux-" + arch,
			mode: 0o755,
		})
	}
	name := fmt.Sprintf("samovar_%s_%s_%s", r.version, goos, arch)
	err := r.writeArtifact(name+".tar.gz", func(w io.Writer) error { return writeArchive(w, name, files) })
	for _, format := range formats {
		err = errors.Join(err, r.writeArtifact(name+"."+format, func(w io.Writer) error {
			return writePackage(w, format, r.version, arch, files)
		}))
	}
	return err
}

func (r *release) writeArtifact(name string, writeContent func(io.Writer) error) error {
	out, err := os.Create(filepath.Join(r.outputDir, name))
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := errors.Join(writeContent(io.MultiWriter(out, sum)), out.Close()); err != nil {
		return err
	}
	fmt.Fprintf(&r.checksums, "%x  %s\n", sum.Sum(nil), name)
	fmt.Println(out.Name())
	return nil
}
