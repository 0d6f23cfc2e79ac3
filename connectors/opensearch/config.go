package opensearch

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Config is the sink's settings.
type Config struct {
	URLs            []string            `yaml:"urls" required:"true" doc:"The cluster's nodes, such as https://search:9200; the next is used when one fails."`
	Index           string              `yaml:"index" default:"{topic}" doc:"The index, alias or data stream, as a template."`
	TimeZone        string              `yaml:"time_zone" doc:"The IANA zone of the times in index, such as Europe/Berlin; UTC if unset."`
	ID              string              `yaml:"id" default:"coordinates" enum:"coordinates,key" doc:"A document's id: topic+partition+offset, or the record's key."`
	Mode            string              `yaml:"mode" default:"index" enum:"index,update" doc:"Whether a record replaces its whole document, or only the fields that it has."`
	Tombstones      string              `yaml:"tombstones" enum:"delete,ignore,reject" doc:"What a null value does; if unset, delete when id is key, and otherwise reject."`
	Versioning      string              `yaml:"versioning" default:"offset" enum:"offset,none" doc:"With offset, a document is never replaced by an older record; with none, the last write wins."`
	DataStream      bool                `yaml:"data_stream" doc:"Only creates documents, as a data stream requires."`
	CreateMappings  bool                `yaml:"create_mappings" doc:"Gives an index that has no mapping one from its first record's schema, and creates a missing index."`
	Pipeline        string              `yaml:"pipeline" doc:"The ingest pipeline that documents go through."`
	MaxRequestBytes connectors.ByteSize `yaml:"max_request_bytes" default:"10MiB" min:"1KiB" max:"1GiB" doc:"A larger batch is sent as several requests, and a larger document alone."`
	Compression     string              `yaml:"compression" default:"none" enum:"none,gzip" doc:"The requests' Content-Encoding."`
	Auth            Auth                `yaml:"auth" doc:"How to authenticate; at most one way."`
	TLS             TLS                 `yaml:"tls" doc:"Settings for https."`
}

// Auth holds one way to authenticate.
type Auth struct {
	Basic  *Basic            `yaml:"basic" doc:"HTTP basic authentication."`
	APIKey connectors.Secret `yaml:"api_key" doc:"An API key, in the encoded form that follows ApiKey in the Authorization header."`
}

// Basic is a user and a password.
type Basic struct {
	Username string            `yaml:"username" required:"true" doc:"The user."`
	Password connectors.Secret `yaml:"password" doc:"The password."`
}

// TLS says whom to trust, and which certificate to show.
type TLS struct {
	CAFile             string `yaml:"ca_file" doc:"PEM authorities to trust in place of the system's."`
	CertFile           string `yaml:"cert_file" doc:"A PEM client certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" doc:"The PEM key of cert_file."`
	ServerName         string `yaml:"server_name" doc:"The name to verify, if it is not the host's."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" doc:"Accept any certificate; for trials only."`
}

const (
	idFromKey    = "key"
	noVersioning = "none"
	modeUpdate   = "update"

	policyDelete = "delete"
	policyIgnore = "ignore"
	policyReject = "reject"
)

// Validate checks the settings without sending anything.
func (c Config) Validate() error {
	var problems []error
	if _, err := c.endpoints(); err != nil {
		problems = append(problems, fmt.Errorf("urls: %w", err))
	}
	if _, err := c.indexTemplate(); err != nil {
		problems = append(problems, err)
	}
	if c.Tombstones == policyDelete && c.ID != idFromKey {
		problems = append(problems, errors.New("tombstones: a tombstone has only its key to find a document by; set id to key"))
	}
	if c.DataStream && c.ID == idFromKey {
		problems = append(problems, errors.New("id: a data stream would keep only the first record of each key; use coordinates"))
	}
	if c.DataStream && c.CreateMappings {
		problems = append(problems, errors.New("create_mappings: a data stream gets its mapping from its index template; remove this"))
	}
	if c.Mode == modeUpdate && (c.ID != idFromKey || c.Versioning != noVersioning || c.Pipeline != "") {
		problems = append(problems, errors.New("mode: an update finds its document by the key, takes no version and skips the pipeline; set id to key and versioning to none, and remove pipeline"))
	}
	return errors.Join(problems...)
}

// Validate checks that the credentials fit in one header.
func (a Auth) Validate() error {
	switch {
	case a.Basic != nil && a.APIKey != "":
		return errors.New("api_key: basic is set as well; keep one")
	case a.Basic != nil && strings.Contains(a.Basic.Username, ":"):
		return errors.New("basic: a username cannot hold a colon")
	case strings.ContainsFunc(string(a.APIKey), func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("api_key: it holds a space or a line break, or is not ASCII; give only the encoded key")
	}
	return nil
}

// Validate checks that a certificate comes with its key.
func (t TLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("cert_file and key_file go together; set both")
	}
	return nil
}

// endpoints returns each node's URL. Its errors never quote a URL, which may hold a password.
func (c Config) endpoints() ([]string, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("give at least one")
	}
	var endpoints []string
	for i, text := range c.URLs {
		node, err := url.Parse(text)
		switch {
		case err != nil || node.Hostname() == "" || node.Scheme != "http" && node.Scheme != "https":
			return nil, fmt.Errorf("number %d is not a URL such as https://search:9200", i+1)
		case strings.Contains(text, "@") || node.RawQuery != "" || node.Fragment != "":
			return nil, fmt.Errorf("number %d has more than a host and a path; put credentials under auth", i+1)
		case node.Scheme == "http" && c.TLS != TLS{}:
			return nil, fmt.Errorf("number %d is plain http, so tls would have no effect; use https", i+1)
		}
		endpoints = append(endpoints, strings.TrimRight(node.JoinPath().String(), "/?"))
	}
	return endpoints, nil
}

func (c Config) bulkPath() string {
	query := url.Values{"filter_path": {"items.*._id,items.*.status,items.*.result,items.*.error,items.*.failure_store"}}
	if c.Pipeline != "" {
		query.Set("pipeline", c.Pipeline)
	}
	return "/_bulk?" + query.Encode()
}

func (c Config) tombstonePolicy() string {
	switch {
	case c.Tombstones != "":
		return c.Tombstones
	case c.ID == idFromKey:
		return policyDelete
	}
	return policyReject
}

// ValidateIdempotent says why a late repeat of a batch could change the index.
func (c Config) ValidateIdempotent() error {
	switch {
	case c.DataStream:
		return errors.New("a data stream forgets its ids when it rolls over; write to an index")
	case c.ID == idFromKey && c.Versioning == noVersioning:
		return errors.New("a repeat could replace a newer document; set versioning to offset")
	case c.tombstonePolicy() == policyDelete:
		return errors.New("the cluster soon forgets a delete, and a repeat could then undo it; set tombstones to ignore or reject")
	}
	return nil
}
