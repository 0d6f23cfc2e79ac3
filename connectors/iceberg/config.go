package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
)

// Config is the iceberg sink's settings.
type Config struct {
	Catalog  Catalog `yaml:"catalog" required:"true" doc:"The REST catalog."`
	Table    string  `yaml:"table" required:"true" doc:"The table as namespace.name, a template."`
	TimeZone string  `yaml:"time_zone" doc:"The IANA zone of the times in table, such as Europe/Berlin; UTC if unset."`

	CreateTables    bool              `yaml:"create_tables" doc:"Creates a missing table from its first batch, and a missing namespace."`
	PartitionBy     []string          `yaml:"partition_by" doc:"How a new table is partitioned: each a column, or year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c)."`
	Metadata        bool              `yaml:"metadata" doc:"Gives a new table the columns _topic, _kafka_partition, _offset, _timestamp and _key."`
	TableProperties map[string]string `yaml:"table_properties" doc:"The properties of a new table."`

	UnknownFields string `yaml:"unknown_fields" default:"reject" enum:"reject,ignore,add_column" doc:"What becomes of a field that has no column."`
	WidenColumns  bool   `yaml:"widen_columns" doc:"Turns an int into a long, a float into a double, and a decimal into a longer one, when a value needs it."`
	TruncateTimes bool   `yaml:"truncate_times" doc:"Drops the digits of a time below a microsecond, instead of rejecting the record."`
	Tombstones    string `yaml:"tombstones" default:"reject" enum:"reject,ignore" doc:"What becomes of a null value."`

	S3 S3 `yaml:"s3" doc:"How to reach tables in S3. What is unset comes from the catalog, or else from the AWS environment."`
}

// Catalog says how to reach a REST catalog.
type Catalog struct {
	URL       string                       `yaml:"url" required:"true" doc:"The catalog's URL, without /v1."`
	Warehouse string                       `yaml:"warehouse" doc:"The warehouse to ask the catalog for."`
	Headers   map[string]connectors.Secret `yaml:"headers" doc:"Headers sent with every request to the catalog."`
	Auth      Auth                         `yaml:"auth" doc:"How to authenticate; at most one way."`
	TLS       TLS                          `yaml:"tls" doc:"Settings for https, also used for the token endpoint."`
}

// Auth holds one way to authenticate.
type Auth struct {
	BearerToken connectors.Secret `yaml:"bearer_token" doc:"A fixed bearer token."`
	OAuth2      *OAuth2           `yaml:"oauth2" doc:"Bearer tokens from an OAuth2 client credentials grant."`
}

// OAuth2 is a client credentials grant.
type OAuth2 struct {
	TokenURL     string                       `yaml:"token_url" doc:"The token endpoint; the catalog's own if unset."`
	ClientID     string                       `yaml:"client_id" required:"true" doc:"The client's id."`
	ClientSecret connectors.Secret            `yaml:"client_secret" doc:"The client's secret."`
	ClientAuth   string                       `yaml:"client_auth" default:"body" enum:"header,body" doc:"Where the token request carries the id and the secret."`
	Scopes       []string                     `yaml:"scopes" default:"catalog" doc:"The scopes to ask for."`
	Params       map[string]connectors.Secret `yaml:"params" doc:"More parameters of the token request, such as audience."`
}

// TLS says whom to trust, and which certificate to show.
type TLS struct {
	CAFile             string `yaml:"ca_file" doc:"PEM authorities to trust in place of the system's."`
	CertFile           string `yaml:"cert_file" doc:"A PEM client certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" doc:"The PEM key of cert_file."`
	ServerName         string `yaml:"server_name" doc:"The name to verify, if it is not the host's."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" doc:"Accept any certificate; for trials only."`
}

// S3 says how to reach the store that holds the tables' files.
type S3 struct {
	Region          string            `yaml:"region" doc:"The buckets' region; us-east-1 if nothing gives one."`
	Endpoint        string            `yaml:"endpoint" doc:"The URL of an S3-compatible store."`
	PathStyle       *bool             `yaml:"path_style" doc:"Puts the bucket in the URL's path, not its host. If unset, true when there is an endpoint."`
	AccessKeyID     string            `yaml:"access_key_id" doc:"A static key."`
	SecretAccessKey connectors.Secret `yaml:"secret_access_key" doc:"The secret of access_key_id."`
	SessionToken    connectors.Secret `yaml:"session_token" doc:"The token of a temporary access_key_id."`
}

const (
	policyIgnore    = "ignore"
	policyAddColumn = "add_column"
)

// Validate checks the settings without reaching the catalog.
func (c Config) Validate() error {
	_, nameErr := newNamer(c.Table, c.TimeZone)
	_, partitionErr := c.partitionTerms()
	problems := []error{nameErr, partitionErr}
	for key, given := range map[string]bool{"partition_by": len(c.PartitionBy) > 0, "metadata": c.Metadata, "table_properties": len(c.TableProperties) > 0} {
		if given && !c.CreateTables {
			problems = append(problems, fmt.Errorf("%s: it is only for new tables, and an existing one keeps its own; remove it, or set create_tables", key))
		}
	}
	for key, value := range c.TableProperties {
		if strings.HasPrefix(key, ledger.Prefix) || key == "format-version" && value != fmt.Sprint(formatVersion) {
			problems = append(problems, fmt.Errorf("table_properties: the sink sets %s itself; remove it", key))
		}
	}
	if _, err := compressionOf(c.TableProperties); err != nil {
		problems = append(problems, fmt.Errorf("table_properties: %w", err))
	}
	return errors.Join(problems...)
}

// Validate checks the URLs and the headers.
func (c Catalog) Validate() error {
	problems := []error{checkURL("url", c.URL)}
	ways := 0
	if c.Auth.BearerToken != "" {
		ways++
	}
	if grant := c.Auth.OAuth2; grant != nil {
		ways++
		problems = append(problems, checkURL("auth.oauth2.token_url", grant.TokenURL))
	}
	if !httpguts.ValidHeaderFieldValue(string(c.Auth.BearerToken)) {
		problems = append(problems, errors.New("auth.bearer_token: it has a line break or another control character; remove it"))
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(value)) {
			problems = append(problems, fmt.Errorf("headers: the name or the value of %q has a character that HTTP does not allow", name))
		}
		if strings.EqualFold(name, "Authorization") {
			ways++
		}
	}
	if ways > 1 {
		problems = append(problems, errors.New("auth: keep only one of bearer_token, oauth2 and an Authorization header"))
	}
	return errors.Join(problems...)
}

// Validate checks the endpoint, and that a key is whole.
func (s S3) Validate() error {
	if (s.AccessKeyID == "") != (s.SecretAccessKey == "") || s.SessionToken != "" && s.AccessKeyID == "" {
		return errors.New("access_key_id: give both it and secret_access_key, or neither")
	}
	return checkURL("endpoint", s.Endpoint)
}

func checkURL(key, text string) error {
	parsed, err := url.Parse(text)
	if text != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#")) {
		return fmt.Errorf("%s: write it as https://host:port/path, with no credentials or query", key)
	}
	return nil
}

func (c Catalog) options() (options catalog.Options, err error) {
	options = catalog.Options{URL: c.URL, Warehouse: c.Warehouse, Header: http.Header{}}
	if options.TLS, err = tlsfiles.InsistentClient((*tlsfiles.Settings)(&c.TLS)); err != nil {
		return options, fmt.Errorf("catalog.tls.%w", err)
	}
	for name, value := range c.Headers {
		options.Header.Set(name, string(value))
	}
	if c.Auth.BearerToken != "" {
		options.Header.Set("Authorization", "Bearer "+string(c.Auth.BearerToken))
	}
	if grant := c.Auth.OAuth2; grant != nil {
		options.Grant = &clientcredentials.Config{
			TokenURL: cmp.Or(grant.TokenURL, strings.TrimRight(c.URL, "/")+"/v1/oauth/tokens"),
			ClientID: grant.ClientID, ClientSecret: string(grant.ClientSecret), Scopes: grant.Scopes,
			EndpointParams: url.Values{}, AuthStyle: oauth2.AuthStyleInParams,
		}
		if grant.ClientAuth == "header" {
			options.Grant.AuthStyle = oauth2.AuthStyleInHeader
		}
		for name, value := range grant.Params {
			options.Grant.EndpointParams.Set(name, string(value))
		}
	}
	return options, nil
}
