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
	case crossOrigin(r):
		return refuse(http.StatusForbidden, "a web page from another origin may not call this route")
	case settings.Token != "" || settings.ReadToken != "":
		return checkToken(r, settings)
	case !isLoopback(bound):
		// The client's address proves nothing, because a proxy on the same host connects from
		// loopback.
		return refuse(http.StatusForbidden, "admin.listen is not on loopback, so this route is closed; set admin.token and send the worker SIGHUP")
	case !isLoopback(r.Host) && !strings.EqualFold(hostOf(r.Host), hostOf(settings.Listen)):
		// This stops DNS rebinding. A web page whose host name resolves to loopback passes the
		// origin check, but still sends its own name in Host.
		return refuse(http.StatusForbidden, "without admin.token, this route answers only to a loopback address or localhost, not to %.100q", r.Host)
	}
	return nil
}

func checkToken(r *http.Request, settings config.Admin) error {
	given, reads := presentedToken(r), r.Method == http.MethodGet || r.Method == http.MethodHead
	reader := sameSecret(given, string(settings.ReadToken))
	switch {
	case sameSecret(given, string(settings.Token)), reader && reads:
		return nil
	case !reads && settings.Token == "":
		return refuse(http.StatusForbidden, "this worker has only an admin.read_token, so no request may change anything; set admin.token and send the worker SIGHUP")
	case reader:
		return refuse(http.StatusForbidden, "this is the worker's admin.read_token, which may only read; to change something, give its admin.token")
	case settings.Token == "":
		return refuse(http.StatusUnauthorized, "this route needs the worker's admin.read_token, as Authorization: Bearer TOKEN")
	case reads && settings.ReadToken != "":
		return refuse(http.StatusUnauthorized, "this route needs the worker's admin.token or admin.read_token, as Authorization: Bearer TOKEN")
	}
	return refuse(http.StatusUnauthorized, "this route needs the worker's admin.token, as Authorization: Bearer TOKEN")
}

// crossOrigin reports whether a request comes from a web page of another origin. It uses headers
// that browsers set and pages cannot change. Unlike http.CrossOriginProtection, it covers GET too.
func crossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin != "" && (err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host))
}

// presentedToken returns the Bearer token or the Basic password. Most Kafka Connect clients can
// send only the latter.
func presentedToken(r *http.Request) string {
	if _, password, basic := r.BasicAuth(); basic {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// sameSecret compares in constant time. It hashes both first, so that the timing does not reveal
// the length either.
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
