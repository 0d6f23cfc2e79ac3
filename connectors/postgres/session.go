package postgres

import (
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A pooler may run each transaction on another server connection, which other
// clients have used. So the sink relies on nothing that outlives a transaction.

// setting is a server parameter that the URL sets.
type setting struct{ name, value string }

// poolConfig also returns the settings that each transaction must make.
func (c Config) poolConfig() (*pgxpool.Config, []setting, error) {
	pool, err := pgxpool.ParseConfig(string(c.URL))
	if err != nil {
		if file, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, nil, file
		}
		// The driver's message quotes the string, and may miss the password in it.
		return nil, nil, errors.New("this is not a connection string such as postgres://user@host:5432/db?sslmode=require; check its parameters, and percent-encode special characters")
	}
	if c.Password != "" {
		pool.ConnConfig.Password = string(c.Password)
	}
	pool.MaxConns = int32(c.MaxConnections)
	// The driver's default keeps named statements from one transaction to the next.
	pool.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	pool.ConnConfig.OnNotice = noteCanceledWait
	params := pool.ConnConfig.RuntimeParams
	params["client_encoding"] = "UTF8"
	if params["application_name"] == "" {
		params["application_name"] = "holdfast"
	}
	return pool, takeSettings(params), nil
}

var (
	// connectionParameter matches those that mean nothing within a transaction.
	connectionParameter = regexp.MustCompile(`(?i)^(options$|application_name$|client_encoding$|default_transaction_|idle_session_|tcp_|log_)`)
	// optionSetting matches "-c name=value" and "--name=value" in libpq's options.
	optionSetting = regexp.MustCompile(`(?:^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)`)
	optionEscape  = regexp.MustCompile(`\\(.)`)
)

// takeSettings removes settings from the startup parameters, where a pooler
// would refuse them or silently drop them. Later ones override earlier ones.
func takeSettings(params map[string]string) (settings []setting) {
	params["options"] = strings.TrimSpace(optionSetting.ReplaceAllStringFunc(params["options"], func(option string) string {
		parts := optionSetting.FindStringSubmatch(option)
		name := strings.ReplaceAll(parts[1], "-", "_")
		if connectionParameter.MatchString(name) {
			return option
		}
		settings = append(settings, setting{name, optionEscape.ReplaceAllString(parts[2], "$1")})
		return ""
	}))
	if params["options"] == "" {
		delete(params, "options")
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !connectionParameter.MatchString(name) {
			settings = append(settings, setting{name, params[name]})
			delete(params, name)
		}
	}
	return settings
}
