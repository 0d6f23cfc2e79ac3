package connectimport

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

var libpqParameters = map[string]string{
	"user": "user", "sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "options": "options",
	"currentSchema": "search_path", "ApplicationName": "application_name", "connectTimeout": "connect_timeout",
}

func (c *converter) convertJDBCURL() {
	const key = "connection.url"
	written := c.required(key)
	rest, isPostgres := strings.CutPrefix(written, "jdbc:postgresql:")
	if !isPostgres {
		if strings.HasPrefix(written, referenceStart) {
			c.sink.set("url", c.variable(key, "postgres_url", key+" with its user, as postgres://user@host:5432/db"))
		} else if written != "" {
			c.fail(key, "only jdbc:postgresql: is supported")
		}
		return
	}
	address, query, _ := strings.Cut(rest, "?")
	if !strings.HasPrefix(address, "//") {
		address = "//localhost/" + strings.TrimPrefix(address, "/")
	}
	if at := strings.LastIndex(address, "@"); at >= 0 {
		address = "//" + address[at+1:]
		c.note(key, "the credentials before its host are left out; set password, and the user in url")
	}

	parameters := c.convertJDBCParameters(key, query)
	converted, separator := "postgres:"+address, "?"
	for _, name := range sortedKeys(parameters) {
		converted, separator = converted+separator+name+"="+strings.ReplaceAll(parameters[name], "+", "%20"), "&"
	}
	c.sink.set("url", converted)
}

func (c *converter) convertJDBCParameters(key, query string) map[string]string {
	parameters := map[string]string{}
	if user := c.text(c.first("connection.user", "connection.username")); hasReference(user) {
		parameters["user"] = user
	} else if user != "" {
		parameters["user"] = url.QueryEscape(user)
	}
	for parameter := range strings.SplitSeq(query, "&") {
		switch name, value, _ := strings.Cut(parameter, "="); {
		case name == "", name == "ssl" && value == "false":
		case libpqParameters[name] != "":
			parameters[libpqParameters[name]] = value
		case name == "ssl":
			parameters["sslmode"] = cmp.Or(parameters["sslmode"], "verify-full")
		case name == "password":
			c.sink.set("password", c.hide(key, value, "password", "the password in "+key+", without percent-encoding"))
		case name == "sslkey":
			c.note(key, "its sslkey is left out; convert the key to PEM, and add sslkey to url")
		case name == "targetServerType" && (value == "primary" || value == "master"):
			parameters["target_session_attrs"] = "read-write"
		case driverParameter.MatchString(name):
			c.note(key, "its parameter "+name+" is left out: it tunes Java's driver, or that driver ignores it")
		default:
			c.block(key, "its parameter "+printable(name)+" is not known; if it matters, add libpq's equivalent to url")
		}
	}
	return parameters
}

var driverParameter = regexp.MustCompile(`^(stringtype|reWriteBatchedInserts|prepare\w+|preferQueryMode|tcpKeepAlive|tcpNoDelay|socketTimeout|` +
	`loginTimeout|logger\w+|logUnclosedConnections|defaultRowFetchSize|binaryTransfer|assumeMinServerVersion|autosave|sslfactory|sslpassword|` +
	`useSSL|useUnicode|characterEncoding|autoReconnect|rewriteBatchedStatements|verifyServerCertificate|serverTimezone)$`)
