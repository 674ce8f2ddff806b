package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a release build.
var release string

func getVersion() string {
	if buildInfo, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, buildInfo.Main.Version)
	}
	return release
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  samovar version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("samovar", getVersion()) },
	}
}
