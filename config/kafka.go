package config

import (
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers          []string        `yaml:"brokers" default:"localhost:9092" doc:"Bootstrap brokers, as host:port."`
	ClientID         string          `yaml:"client_id" default:"holdfast" doc:"The name that brokers log and apply quotas to."`
	InstanceID       string          `yaml:"instance_id" doc:"Turns on static membership; unique to each worker."`
	SessionTimeout   time.Duration   `yaml:"session_timeout" default:"45s" min:"100ms" max:"1h" doc:"How long a silent worker keeps its partitions."`
	RebalanceTimeout time.Duration   `yaml:"rebalance_timeout" default:"60s" min:"1s" max:"1h" doc:"How long the group waits for a worker; half of it may go to flushing a revoked partition."`
	RequestTimeout   time.Duration   `yaml:"request_timeout" default:"30s" min:"1s" max:"10m" doc:"How long a broker may be silent before a request is given up and tried again."`
	MetadataRefresh  time.Duration   `yaml:"metadata_refresh" default:"30s" min:"10ms" max:"24h" doc:"How often to look for new topics and partitions."`
	ClientRack       string          `yaml:"client_rack" doc:"This worker's rack or zone, so that it fetches from a replica there."`
	Fetch            Fetch           `yaml:"fetch" doc:"The wait and sizes of a connector's fetches."`
	TLS              *TLS            `yaml:"tls" doc:"Turns on TLS; {} trusts the system's authorities."`
	SASL             *SASL           `yaml:"sasl" doc:"Turns on SASL authentication."`
	SchemaRegistry   *SchemaRegistry `yaml:"schema_registry" doc:"The registry for avro, protobuf and json_schema."`
}

// paths returns the settings that name files.
func (k *Kafka) paths() (paths []*string) {
	clients := []*TLS{k.TLS}
	if k.SchemaRegistry != nil {
		clients = append(clients, k.SchemaRegistry.TLS)
	}
	for _, client := range clients {
		if client != nil {
			paths = append(paths, &client.CAFile, &client.CertFile, &client.KeyFile)
		}
	}
	if k.SASL != nil {
		paths = append(paths, &k.SASL.TokenFile, &k.SASL.Keytab, &k.SASL.Krb5Conf)
	}
	return paths
}

// Fetch tunes the requests that read a connector's records. Memory that is short makes them smaller.
type Fetch struct {
	MaxWait           time.Duration       `yaml:"max_wait" default:"500ms" min:"10ms" max:"1m" doc:"How long a broker may hold a fetch while it has less than min_bytes."`
	MinBytes          connectors.ByteSize `yaml:"min_bytes" default:"1B" min:"1B" max:"1GiB" doc:"How much a broker gathers before it answers a connector that has caught up."`
	MaxBytes          connectors.ByteSize `yaml:"max_bytes" default:"16MiB" min:"1KiB" max:"1GiB" doc:"The most that one fetch asks for."`
	PartitionMaxBytes connectors.ByteSize `yaml:"partition_max_bytes" min:"1KiB" max:"1GiB" doc:"The most that one fetch asks of each partition. If unset, the worker chooses, up to 1MiB."`
}

// TLS is a client's TLS settings.
type TLS struct {
	CAFile             string `yaml:"ca_file" doc:"PEM authorities to trust in place of the system's."`
	CertFile           string `yaml:"cert_file" doc:"A PEM client certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" doc:"The PEM key of cert_file."`
	ServerName         string `yaml:"server_name" doc:"The name to verify, if it is not the host's."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" doc:"Accept any certificate; for trials only."`
}

// SASL is how to authenticate to the brokers.
type SASL struct {
	Mechanism    string            `yaml:"mechanism" required:"true" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI,AWS_MSK_IAM" doc:"The SASL mechanism."`
	Username     string            `yaml:"username" doc:"The user, for PLAIN and SCRAM."`
	Password     connectors.Secret `yaml:"password" doc:"The password, for PLAIN, SCRAM, and GSSAPI without a keytab."`
	TokenFile    string            `yaml:"token_file" doc:"For OAUTHBEARER, a file with the token, read for each connection."`
	TokenURL     string            `yaml:"token_url" doc:"For OAUTHBEARER, an OAuth2 endpoint that grants client credentials."`
	ClientID     string            `yaml:"client_id" doc:"The OAuth2 client, with token_url."`
	ClientSecret connectors.Secret `yaml:"client_secret" doc:"The OAuth2 client's secret, with token_url."`
	Scopes       []string          `yaml:"scopes" doc:"The OAuth2 scopes, with token_url."`
	Extensions   map[string]string `yaml:"extensions" doc:"SASL extensions, for OAUTHBEARER."`
	Principal    string            `yaml:"principal" doc:"For GSSAPI, the Kerberos principal, as name or name@REALM."`
	Keytab       string            `yaml:"keytab" doc:"For GSSAPI, a file with the principal's keys, read for each ticket."`
	ServiceName  string            `yaml:"service_name" doc:"For GSSAPI, the first part of the brokers' principals; kafka if unset."`
	Krb5Conf     string            `yaml:"krb5_conf" doc:"For GSSAPI, the Kerberos settings; $KRB5_CONFIG or /etc/krb5.conf if unset."`
	Region       string            `yaml:"region" doc:"For AWS_MSK_IAM, the cluster's region. If unset, it is the one in the broker's name, or else the AWS SDK's."`
	Profile      string            `yaml:"profile" doc:"For AWS_MSK_IAM, a profile in the shared AWS files."`
	RoleARN      string            `yaml:"role_arn" doc:"For AWS_MSK_IAM, a role to assume."`
}

// SchemaRegistry says how to reach a Confluent-compatible registry.
type SchemaRegistry struct {
	URL         string            `yaml:"url" required:"true" doc:"The registry's base URL."`
	Username    string            `yaml:"username" doc:"The user, for basic authentication."`
	Password    connectors.Secret `yaml:"password" doc:"The password, for basic authentication."`
	BearerToken connectors.Secret `yaml:"bearer_token" doc:"A bearer token, in place of a user."`
	TLS         *TLS              `yaml:"tls" doc:"TLS settings for an https URL."`
}
