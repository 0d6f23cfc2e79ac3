package config

import (
	"maps"
	"regexp"
	"slices"
)

var extensionName = regexp.MustCompile(`^[A-Za-z]+$`)

func (f *findings) checkSASL(s *SASL, path []string) {
	given := map[string]bool{
		"username": s.Username != "", "password": s.Password != "",
		"token_file": s.TokenFile != "", "token_url": s.TokenURL != "",
		"client_id": s.ClientID != "", "client_secret": s.ClientSecret != "",
		"scopes": len(s.Scopes) > 0, "extensions": len(s.Extensions) > 0,
	}
	way, needed, allowed := s.Mechanism, []string{"username", "password"}, []string(nil)
	switch {
	case s.Mechanism == "" || f.doubtful(at(path, "mechanism")):
		return
	case s.Mechanism != "OAUTHBEARER":
	case given["token_file"]:
		way, needed, allowed = "OAUTHBEARER and token_file", nil, []string{"token_file", "extensions"}
	case given["token_url"]:
		way, needed, allowed = "OAUTHBEARER and token_url", []string{"client_id", "client_secret"}, []string{"token_url", "scopes", "extensions"}
		f.checkURL(s.TokenURL, at(path, "token_url"))
	default:
		f.missing(at(path, "token_url"), "is required with OAUTHBEARER, unless token_file is set")
		return
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch isNeeded := slices.Contains(needed, key); {
		case isNeeded && !given[key]:
			f.missing(at(path, key), "is required with %s", way)
		case !isNeeded && given[key] && !slices.Contains(allowed, key):
			f.report(at(path, key), "is not used with %s; remove it", way)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		if !extensionName.MatchString(name) || name == "auth" {
			f.report(at(path, "extensions", name), "an extension's name must be letters alone, and not auth")
		}
	}
}
