package gitea

import (
	"context"
	"fmt"
	"strings"
)

// RevokeToken deletes the account's token.
func (a *Account) RevokeToken(ctx context.Context) error {
	var tokens []struct {
		ID   int64
		Tail string `json:"token_last_eight"`
	}
	path := "/users/" + a.Login + "/tokens"
	if err := a.call(ctx, Password, "GET", path, nil, &tokens); err != nil {
		return err
	}
	for _, token := range tokens {
		if strings.HasSuffix(a.Token, token.Tail) {
			return a.call(ctx, Password, "DELETE", fmt.Sprint(path, "/", token.ID), nil, nil)
		}
	}
	return fmt.Errorf("%s has no such token", a.Login)
}
