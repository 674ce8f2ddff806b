package install

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	shipped "samovar/integrations/hermes"
)

const (
	pluginName = "gitea-issue-agent"
	pluginDir  = "plugins/" + pluginName
	// pluginSource has a name that Python's checkers accept for a package.
	pluginSource = "plugins/gitea_issue_agent"
	// programFile holds the executable's path for the plugin and the pre-check, because a service has a minimal PATH.
	programFile    = pluginDir + "/samovar-path"
	cronPromptFile = "skills/" + pluginName + "/references/cron-prompt.txt"
)

// readHermesFiles returns the content of each embedded file, keyed by its path relative to a profile.
func readHermesFiles() (map[string][]byte, error) {
	fileContents := map[string][]byte{}
	return fileContents, fs.WalkDir(shipped.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fileContents[strings.Replace(name, pluginSource, pluginDir, 1)], err = shipped.Files.ReadFile(name)
		}
		return err
	})
}

// Install writes the plugin, skill and pre-check to the profile, and prints the remaining manual steps to out. A
// modified file is backed up as NAME.bak. configFile is Samovar's config file, or "".
func (p HermesProfile) Install(out io.Writer, program, configFile string) error {
	contents, err := readHermesFiles()
	if err != nil {
		return err
	}
	_, err = os.Stat(p.Home)
	isNew := errors.Is(err, fs.ErrNotExist)
	var backups []string
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		path := p.resolvePath(name)
		if oldContent, err := os.ReadFile(path); err == nil && !bytes.Equal(oldContent, contents[name]) {
			if err := os.Rename(path, path+".bak"); err != nil {
				return err
			}
			backups = append(backups, path+".bak")
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, contents[name], 0o644); err != nil {
			return err
		}
	}
	if err := os.WriteFile(p.resolvePath(programFile), []byte(program+"\n"), 0o644); err != nil {
		return err
	}
	_, err = io.WriteString(out, templates.Render("hermesSetupSteps", map[string]any{
		"Profile": p, "Created": isNew, "Backups": backups, "Config": configFile,
		"Prompt": strings.TrimSpace(string(contents[cronPromptFile])),
	}))
	return err
}
