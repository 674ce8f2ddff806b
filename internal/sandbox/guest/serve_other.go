//go:build !linux

package guest

import "errors"

func serve() error { return errors.New("the guest runs on Linux only") }
