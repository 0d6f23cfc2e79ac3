// Package config loads and validates a worker's YAML file.
package config

import (
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Config is a worker's whole configuration.
type Config struct {
	Kafka           Kafka               `yaml:"kafka" doc:"The cluster to read from."`
	Fleet           *Fleet              `yaml:"fleet" doc:"Shares status, pauses and commands with the other workers of the same fleet."`
	Plugins         Plugins             `yaml:"plugins" doc:"Where sink plugins are found."`
	Admin           Admin               `yaml:"admin" doc:"The HTTP server for metrics, health and the REST API."`
	Log             Log                 `yaml:"log" doc:"Logging, to standard error."`
	MemoryLimit     connectors.ByteSize `yaml:"memory_limit" default:"256MiB" min:"1MiB" doc:"The budget for records held, which connectors without a limit of their own share evenly."`
	Spool           *Spool              `yaml:"spool" doc:"Keeps on local disk the buffers and batches that do not fit in memory."`
	ShutdownTimeout time.Duration       `yaml:"shutdown_timeout" default:"25s" min:"1ms" max:"1h" doc:"How long a stopping connector may flush before it commits what has settled."`
	Include         []string            `yaml:"include" doc:"Files of more connectors, as paths or patterns relative to this file. A fault in one holds up no other."`
	Connectors      []Connector         `yaml:"connectors" doc:"The connectors that this worker runs; required, unless include brings some."`

	source *source
	// inclusion is nil without Include. With it, Connectors has the included ones after the file's own.
	inclusion *inclusion
}

// Fleet makes the workers of one name share their status and pauses, through Kafka.
type Fleet struct {
	Name           string        `yaml:"name" required:"true" doc:"The same on every worker: letters, digits, dots, dashes and underscores."`
	Worker         string        `yaml:"worker" doc:"This worker's name in the fleet. If unset, it is kafka.instance_id, or else the host's name and the admin port."`
	ReportInterval time.Duration `yaml:"report_interval" default:"2s" min:"50ms" max:"1m" doc:"How often this worker reports. It counts as silent after five of these and 5s more."`
}

// Spool is scratch space on local disk, which a worker's connectors share.
type Spool struct {
	Dir   string              `yaml:"dir" required:"true" doc:"A folder on a local disk, relative to this file; it is made if it is missing."`
	Limit connectors.ByteSize `yaml:"limit" default:"20GiB" min:"1MiB" max:"16TiB" doc:"The most that this worker keeps there, for all its connectors."`
}

// Plugins says where to look for sink binaries.
type Plugins struct {
	Dirs []string `yaml:"dirs" default:"./plugins" doc:"Folders searched before the worker's own, relative to this file."`
}

// Admin configures the worker's HTTP server.
type Admin struct {
	Listen    string            `yaml:"listen" default:"127.0.0.1:8083" doc:"The address to serve on, or off."`
	Token     connectors.Secret `yaml:"token" doc:"The bearer token for routes that change things or show data; off loopback they are closed without one."`
	ReadToken connectors.Secret `yaml:"read_token" doc:"A second token, which may only read. Without token beside it, no request may change anything."`
	TLS       *ServerTLS        `yaml:"tls" doc:"Serves HTTPS."`
}

// ServerTLS is a server's certificate.
type ServerTLS struct {
	CertFile string `yaml:"cert_file" required:"true" doc:"The PEM certificate chain."`
	KeyFile  string `yaml:"key_file" required:"true" doc:"The PEM key."`
}

// Log configures logging.
type Log struct {
	Level  string `yaml:"level" default:"info" enum:"debug,info,warn,error" doc:"The least level logged."`
	Format string `yaml:"format" default:"text" enum:"text,json" doc:"The form of each line."`
}
