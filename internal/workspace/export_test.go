//go:build !unit

package workspace

// ReachesPublicHosts lets a test read the egress policy without connecting to a public host.
func (w *Workspace) ReachesPublicHosts() bool { return w.egress.Public }
