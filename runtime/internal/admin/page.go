package admin

import (
	"embed"
	"net/http"
)

// contentSecurityPolicy allows the page's own files and its calls to this
// server. Trusted Types make the browser refuse any string as markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The page holds no data, so it needs no token. Its links are relative, so it
// also works under a proxy's path prefix.
//
//go:embed ui
var page embed.FS

func servePage(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, page, "ui/status.html")
}

func servePageFile(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("file") == "" {
		w.Header().Set("Location", "../ui")
		w.WriteHeader(http.StatusFound)
		return
	}
	http.ServeFileFS(w, r, page, "ui/"+r.PathValue("file"))
}
