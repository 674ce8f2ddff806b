package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"samovar/internal/app"
	"samovar/internal/web"
)

func (c *cli) newDashboardCommands() []*cobra.Command {
	var address string
	var signOut bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Print the dashboard's sign-in link",
		Long: "Print a link that signs a browser in to the dashboard of 'samovar run'.\n" +
			"The link expires after an hour; the browser stays signed in for 30 days.",
		Example: `  samovar dashboard
  samovar dashboard --url https://samovar.example.com   # behind a proxy or a tunnel
  samovar dashboard --sign-out`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			parsedURL, err := url.Parse(address)
			isInvalid := err != nil || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" ||
				parsedURL.Host == "" ||
				strings.Trim(parsedURL.RequestURI(), "/") != ""
			if address != "" && isInvalid {
				return usageError{
					errors.New("--url takes an address without a path, such as https://samovar.example.com"),
				}
			}
			ctx := cmd.Context()
			if err := c.app.Start(ctx, app.PhaseStore); err != nil {
				return err
			}
			if signOut {
				if err = c.app.Store.RevokeAllTokens(ctx); err == nil {
					fmt.Println("Every browser is signed out, and every sign-in link is revoked.")
				}
				return err
			}
			if address == "" {
				if address, err = web.ResolveDashboardURL(ctx, c.app.Store, c.app.Config.Listen); err != nil {
					return err
				}
			}
			link, err := web.CreateSignInLink(ctx, c.app.Store, address)
			if err == nil {
				fmt.Println(link)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&address, "url", "",
		"the `address` at which your browser reaches the dashboard (default: where it listens)")
	cmd.Flags().BoolVar(&signOut, "sign-out", false, "sign out all browsers and revoke all sign-in links")
	return []*cobra.Command{cmd}
}
