package app

import (
	"fmt"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// notifySystemd sends a service state to systemd. Outside systemd it does nothing.
func notifySystemd(states ...string) { _, _ = systemd.SdNotify(false, strings.Join(states, "\n")) }

// notifyWaiting reports why startup is delayed, and extends systemd's start timeout.
func (a *App) notifyWaiting(cause error) {
	extension := startupBackoff.Max + 5*time.Minute
	notifySystemd("STATUS=Waiting: "+strings.Join(strings.Fields(a.Redactor.Redact(cause.Error())), " "),
		fmt.Sprint("EXTEND_TIMEOUT_USEC=", extension.Microseconds()))
}

// notifyAlive resets the watchdog. A problem appears in the status, but causes no restart.
func (server *httpServer) notifyAlive() {
	status := "Running"
	if problems := server.monitor.Report().Problems; len(problems) > 0 {
		status = problems[0].Summary
	}
	notifySystemd(systemd.SdNotifyReady, systemd.SdNotifyWatchdog, "STATUS="+status)
}

func notifyStopping() { notifySystemd(systemd.SdNotifyStopping) }
