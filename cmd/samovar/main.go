// Samovar works the issues of a Gitea or Forgejo: from an issue to an approved, tested pull request.
package main

import (
	"os"

	"samovar/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
