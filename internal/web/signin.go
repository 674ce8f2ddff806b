package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"

	"samovar/internal/store"
)

const maxFormBytes = 4 << 10

var (
	errSignedOut = &pageError{http.StatusUnauthorized, "Sign in",
		"This dashboard shows private code. Run this where Samovar runs, and open the link that it prints."}
	errLinkExpired = &pageError{http.StatusUnauthorized, "Sign-in link expired",
		"A sign-in link works for an hour. Run this where Samovar runs to get a new one."}
	errInvalidCSRFToken = &pageError{
		http.StatusForbidden, "The form has expired", "Go back, reload the page, and try again.",
	}
)

// getCookieName returns a name that depends on the port, because browsers share a host's cookies across ports.
func getCookieName(r *http.Request) string {
	return fmt.Sprintf("samovar_%.4x", sha256.Sum256([]byte(r.Host)))
}

func getBrowserToken(r *http.Request) string {
	cookie, err := r.Cookie(getCookieName(r))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func setAuthCookie(w http.ResponseWriter, r *http.Request, browserToken string, maxAgeSeconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: getCookieName(r), Value: browserToken, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// computeCSRFToken derives the CSRF token from the request's browser token.
func computeCSRFToken(r *http.Request) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("form "+getBrowserToken(r))))
}

func (s *Server) requireSignIn(nextHandler pageHandler) http.Handler {
	return s.withErrorPage(func(w http.ResponseWriter, r *http.Request) error {
		isValid, err := s.Store.ValidateToken(r.Context(), store.BrowserToken, getBrowserToken(r))
		if err != nil {
			s.Log.Debug("browser token validation failed", "error", err)
			return errNoDatabase
		}
		if !isValid {
			return errSignedOut
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if r.Method == http.MethodPost &&
			subtle.ConstantTimeCompare([]byte(r.PostFormValue("token")), []byte(computeCSRFToken(r))) != 1 {
			return errInvalidCSRFToken
		}
		return nextHandler(w, r)
	})
}

func (s *Server) handleSignIn(w http.ResponseWriter, r *http.Request) error {
	isValid, err := s.Store.ValidateToken(r.Context(), store.LinkToken, r.URL.Query().Get("token"))
	if err != nil {
		return errNoDatabase
	}
	// A browser that is already signed in is redirected even if the link has expired.
	if signedIn, _ := s.Store.ValidateToken(r.Context(), store.BrowserToken, getBrowserToken(r)); !signedIn {
		if !isValid {
			return errLinkExpired
		}
		browserToken, err := s.Store.IssueToken(r.Context(), store.BrowserToken)
		if err != nil {
			return err
		}
		setAuthCookie(w, r, browserToken, int(store.BrowserToken.TTL.Seconds()))
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

func (s *Server) handleSignOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.Store.RevokeToken(r.Context(), store.BrowserToken, getBrowserToken(r)); err != nil {
		return err
	}
	setAuthCookie(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}
