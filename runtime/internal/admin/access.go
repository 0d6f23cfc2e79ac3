package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
)

// admit decides whether a request may change things or see data.
func admit(r *http.Request, settings config.Admin, bound string) error {
	switch {
	case fromElsewhere(r):
		return refuse(http.StatusForbidden, "a web page from another origin may not call this route")
	case settings.Token != "":
		if !sameSecret(presentedToken(r), string(settings.Token)) {
			return refuse(http.StatusUnauthorized, "this route needs the worker's admin.token, as Authorization: Bearer TOKEN")
		}
	case !isLoopback(bound):
		// The peer's address proves nothing: a proxy beside the worker calls from loopback.
		return refuse(http.StatusForbidden, "admin.listen is not on loopback, so this route is closed; set admin.token and send the worker SIGHUP")
	case !isLoopback(r.Host) && !strings.EqualFold(hostOf(r.Host), hostOf(settings.Listen)):
		// A page whose name has been pointed at loopback counts as the same origin, but has no token.
		return refuse(http.StatusForbidden, "without admin.token, this route answers only to a loopback address or localhost, not to %.100q", r.Host)
	}
	return nil
}

// fromElsewhere goes by headers that browsers set and pages cannot. Unlike
// http.CrossOriginProtection, it covers GET too.
func fromElsewhere(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin != "" && (err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host))
}

// presentedToken also takes Basic's password, which is all that most of Connect's clients can send.
func presentedToken(r *http.Request) string {
	if _, password, basic := r.BasicAuth(); basic {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// sameSecret compares digests, so that its time does not tell the length either.
func sameSecret(given, want string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(strings.TrimSpace(want)))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && given != ""
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

func isLoopback(address string) bool {
	host := hostOf(address)
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
