package connectimport

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// Until the config is written, a reference stands between two noncharacters,
// which tells it from a ${ in the user's own text.
const referenceStart, referenceEnd = "\ufdd0", "\ufdd1"

var writeReferences = strings.NewReplacer(
	"${", "$${",
	"$"+referenceStart, "${DOLLAR_SIGN:-$}${", // $${ would be an escape
	referenceStart, "${",
	referenceEnd, "}",
)

func reference(body string) string { return referenceStart + body + referenceEnd }

func hasReference(text string) bool { return strings.Contains(text, referenceStart) }

func isReference(text string) bool {
	return strings.LastIndex(text, referenceStart) == 0 && strings.HasSuffix(text, referenceEnd)
}

var (
	providerReference = regexp.MustCompile(`\$\{([\w.-]+):(?:([^}]*?):)?([^}]*)\}`)
	notInVariable     = regexp.MustCompile(`[^A-Z0-9]+`)
	validVariable     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// resolveProviders rewrites Connect's ${provider:path:key}.
func (c *converter) resolveProviders(key, text string) string {
	return providerReference.ReplaceAllStringFunc(text, func(written string) string {
		parts := providerReference.FindStringSubmatch(written)
		provider, place, entry := parts[1], parts[2], parts[3]
		switch class := simpleName(c.peek("config.providers." + provider + ".class")); {
		case (class == "EnvVarConfigProvider" || class == "" && (provider == "env" || provider == "strimzienv")) && validVariable.MatchString(entry):
			c.variables[entry] = "as it was for Connect"
			return reference(entry)
		case class == "DirectoryConfigProvider" || class == "" && (provider == "dir" || provider == "directory" || provider == "strimzidir"):
			return reference("file:" + path.Join(place, entry))
		case place == "" && provider != "env" && class == "":
			// With one colon and no known provider, it may be part of a password.
			return c.variable(key, key, "the ${...} in "+key)
		}
		c.note(key, "its config provider has no equivalent, so the value comes from the environment")
		return c.variable(key, entry, "the value of "+written)
	})
}

// variable returns a reference to a variable that no other value uses, for a part of the setting
// key. Those of the worker's settings are the same for all its connectors.
func (c *converter) variable(key, word, source string) string {
	owner := c.name
	if c.fromWorker[key] {
		owner = ""
	}
	name := strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(owner+"_"+word), "_"), "_")
	if !validVariable.MatchString(name) {
		name = "_" + name
	}
	for owner += "\n" + c.settings["bootstrap.servers"] + "\n" + source; cmp.Or(c.owners[name], owner) != owner; {
		name += "_2"
	}
	c.owners[name], c.variables[name] = owner, source
	return reference(name)
}

// secret returns a reference in place of the setting's value.
func (c *converter) secret(key string) string {
	c.read[key] = true
	return c.hide(key, c.peek(key), key, "the value of "+key)
}

// hide keeps value, a part of the setting key, out of the config.
func (c *converter) hide(key, value, word, source string) string {
	switch {
	case value == "" || isReference(value):
		return value
	case providerReference.FindString(value) == value:
		return c.resolveProviders(key, value)
	}
	return c.variable(key, word, source)
}

var (
	looksSecret = regexp.MustCompile(`(?i)auth|token|key|secret|pass|pwd|cookie|sig|cred|session|^code$`)
	urlPassword = regexp.MustCompile(`(://[^/:]*:)([^/]+)@`)
	// An HTTP login with no password is a token.
	urlToken     = regexp.MustCompile(`(?i)(https?://)([^/:@?#]+)(:?@)([^@/?#]*(?:[/?#]|$))`)
	urlParameter = regexp.MustCompile(`([?&])([^=&]+)=([^&]*)`)
)

// url returns a URL with references in place of its password or token, and of
// the query parameters that look secret.
func (c *converter) url(key string) string {
	text := urlPassword.ReplaceAllStringFunc(c.text(key), func(match string) string {
		parts := urlPassword.FindStringSubmatch(match)
		return parts[1] + c.hide(key, parts[2], key+"_password", "the password in "+key) + "@"
	})
	text = urlToken.ReplaceAllStringFunc(text, func(match string) string {
		parts := urlToken.FindStringSubmatch(match)
		return parts[1] + c.hide(key, parts[2], key+"_login", "the login in "+key) + parts[3] + parts[4]
	})
	return urlParameter.ReplaceAllStringFunc(text, func(match string) string {
		parts := urlParameter.FindStringSubmatch(match)
		if !looksSecret.MatchString(parts[2]) || parts[3] == "${key}" {
			return match
		}
		return parts[1] + parts[2] + "=" + c.hide(key, parts[3], parts[2], "the parameter "+parts[2]+" in "+key)
	})
}
