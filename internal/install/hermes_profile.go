package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const defaultProfile = "default"

// HermesProfile is a Hermes profile and its home directory.
type HermesProfile struct{ Name, Home string }

var profileNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// FindHermesProfile returns the named profile. For "" it is the one that Hermes would use:
// that in HERMES_HOME, else the one chosen with `hermes profile use`, else the default.
func FindHermesProfile(name string) (HermesProfile, error) {
	root, currentProfile, err := findHermesRoot()
	if err != nil {
		return HermesProfile{}, err
	}
	activeProfile, _ := os.ReadFile(filepath.Join(root, "active_profile"))
	name = strings.ToLower(cmp.Or(strings.TrimSpace(name), currentProfile, strings.TrimSpace(string(activeProfile)),
		defaultProfile))
	if !profileNamePattern.MatchString(name) {
		return HermesProfile{}, fmt.Errorf("%q cannot be a Hermes profile: use letters, digits, - and _", name)
	}
	if name == defaultProfile {
		return HermesProfile{name, root}, nil
	}
	return HermesProfile{name, filepath.Join(root, "profiles", name)}, nil
}

// findHermesRoot returns the default profile's home, and the other profile that HERMES_HOME names, if any.
func findHermesRoot() (root, profile string, err error) {
	if os.Getenv("HERMES_HOME") == "" {
		root, err = os.UserHomeDir()
		return filepath.Join(root, ".hermes"), "", err
	}
	root, err = filepath.Abs(os.Getenv("HERMES_HOME"))
	if parent := filepath.Dir(root); filepath.Base(parent) == "profiles" {
		return filepath.Dir(parent), filepath.Base(root), err
	}
	return root, "", err
}

// ListHermesProfiles returns the profiles that have the plugin.
func ListHermesProfiles() []HermesProfile {
	root, _, err := findHermesRoot()
	if err != nil {
		return nil
	}
	profiles := []HermesProfile{{defaultProfile, root}}
	profileEntries, _ := os.ReadDir(filepath.Join(root, "profiles"))
	for _, profileEntry := range profileEntries {
		profiles = append(profiles, HermesProfile{
			profileEntry.Name(), filepath.Join(root, "profiles", profileEntry.Name()),
		})
	}
	return slices.DeleteFunc(profiles, func(p HermesProfile) bool {
		_, err := os.Stat(p.resolvePath(pluginDir))
		return err != nil
	})
}

func (p HermesProfile) resolvePath(name string) string {
	return filepath.Join(p.Home, filepath.FromSlash(name))
}
