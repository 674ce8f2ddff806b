package api

import (
	"context"

	"samovar/internal/config"
	"samovar/internal/snapshot"
	"samovar/internal/store"
	"samovar/internal/text"
	"samovar/internal/thread"
)

// Service holds the dependencies of the operations that the front ends share.
type Service struct {
	Config   *config.Config
	Store    *store.Store
	Loader   *snapshot.Loader
	Redactor *text.Redactor
}

// LoadThread loads a snapshot and saves the facts derived from it.
func (s Service) LoadThread(ctx context.Context, ref thread.Ref) (*thread.Snapshot, error) {
	snap, err := s.Loader.Load(ctx, ref)
	if err != nil {
		return nil, err
	}
	return snap, s.saveFacts(ctx, snap)
}

// addAttachments adds the comments' attachments to snap and saves the facts derived from it.
func (s Service) addAttachments(ctx context.Context, snap *thread.Snapshot) error {
	if err := s.Loader.AddAttachments(ctx, snap); err != nil {
		return err
	}
	return s.saveFacts(ctx, snap)
}

func (s Service) saveFacts(ctx context.Context, snap *thread.Snapshot) error {
	if s.Loader.ReadOnly {
		return nil
	}
	return snapshot.SaveDerivedFacts(ctx, s.Store, snap)
}
