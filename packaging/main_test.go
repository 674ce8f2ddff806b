package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestPackagePlatform_MacArchiveIncludesLinuxExecutable(t *testing.T) {
	r := &release{buildDir: t.TempDir(), outputDir: t.TempDir(), version: "1.2.3"}
	for _, platform := range []string{"darwin-arm64", "linux-arm64", "linux-amd64"} {
		if err := os.Mkdir(filepath.Join(r.buildDir, platform), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(r.buildDir, platform, "samovar"), []byte("echo "+platform),
			0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.packagePlatform("darwin-arm64", nil); err != nil {
		t.Fatal(err)
	}
	unpack := exec.Command("sh", "-ec",
		"tar -xzf samovar_1.2.3_darwin_arm64.tar.gz; cd samovar_1.2.3_darwin_arm64; ./samovar; ./samovar-linux-arm64")
	unpack.Dir = r.outputDir
	if out, err := unpack.CombinedOutput(); err != nil || string(out) != "darwin-arm64\nlinux-arm64\n" {
		t.Errorf("actual %q, %v", out, err)
	}
}

func TestToPackageVersion_ConvertsGitDescribeOutput(t *testing.T) {
	for described, expected := range map[string]string{
		"v1.2.3":                        "1.2.3",
		"v1.2.3-rc.1":                   "1.2.3~rc.1",
		"v1.2.3-4-gabc1234":             "1.2.3+4.gabc1234",
		"v1.2.3-dirty":                  "1.2.3+dirty",
		"v1.2.3-beta-2-4-gabc123-dirty": "1.2.3~beta.2+4.gabc123.dirty",
		"abc1234-dirty":                 "0.0.0+abc1234.dirty",
		"":                              "0.0.0",
	} {
		if actual := toPackageVersion(described); actual != expected {
			t.Errorf("%q gives %q, expected %q", described, actual, expected)
		}
	}
}
