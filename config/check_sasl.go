package config

import (
	"maps"
	"regexp"
	"slices"
)

var (
	extensionName = regexp.MustCompile(`^[A-Za-z]+$`)
	principalName = regexp.MustCompile(`^[^@\s]([^@]*[^@\s])?(@[^@\s]+)?$`)
	serviceName   = regexp.MustCompile(`^[^/@\s]+$`)
	awsRegion     = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
	roleARN       = regexp.MustCompile(`^arn:[a-z-]+:iam::\d+:role/\S+$`)
)

func (s *SASL) given() map[string]bool {
	return map[string]bool{
		"username": s.Username != "", "password": s.Password != "",
		"token_file": s.TokenFile != "", "token_url": s.TokenURL != "",
		"client_id": s.ClientID != "", "client_secret": s.ClientSecret != "",
		"scopes": len(s.Scopes) > 0, "extensions": len(s.Extensions) > 0,
		"principal": s.Principal != "", "keytab": s.Keytab != "", "service_name": s.ServiceName != "", "krb5_conf": s.Krb5Conf != "",
		"region": s.Region != "", "profile": s.Profile != "", "role_arn": s.RoleARN != "",
	}
}

func (f *findings) checkSASL(s *SASL, path []string) {
	given := s.given()
	way, needed, allowed := s.Mechanism, []string{"username", "password"}, []string(nil)
	switch {
	case s.Mechanism == "" || f.doubtful(at(path, "mechanism")):
		return
	case s.Mechanism == "AWS_MSK_IAM":
		needed, allowed = nil, []string{"region", "profile", "role_arn"}
	case s.Mechanism == "GSSAPI" && given["keytab"]:
		way, needed, allowed = "GSSAPI and keytab", []string{"principal"}, []string{"keytab", "service_name", "krb5_conf"}
	case s.Mechanism == "GSSAPI":
		needed, allowed = []string{"principal"}, []string{"password", "service_name", "krb5_conf"}
		if !given["password"] && !f.doubtful(at(path, "password")) {
			f.missing(at(path, "keytab"), "is required with GSSAPI, unless password is set")
		}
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
	f.checkSASLNames(s, path)
}

func (f *findings) checkSASLNames(s *SASL, path []string) {
	check := func(key, value string, form *regexp.Regexp, want string) {
		if value != "" && !form.MatchString(value) {
			f.report(at(path, key), "must be %s", want)
		}
	}
	check("principal", s.Principal, principalName, "a name with or without its realm, as in holdfast@EXAMPLE.COM")
	check("service_name", s.ServiceName, serviceName, "only the part before the slash, as in kafka; each broker's host is added to it")
	check("region", s.Region, awsRegion, "a region, as in eu-west-1")
	check("role_arn", s.RoleARN, roleARN, "a role's ARN, as in arn:aws:iam::123456789012:role/holdfast")
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		if !extensionName.MatchString(name) || name == "auth" {
			f.report(at(path, "extensions", name), "an extension's name must be letters alone, and not auth")
		}
	}
}
