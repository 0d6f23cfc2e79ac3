package s3

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

const (
	defaultName = "{topic}/year={year}/month={month}/day={day}/hour={hour}/{topic}-{partition}-{first_offset}-{last_offset}-{batch_id}.{ext}"
	// A smaller default would make uploads in parts of objects that the first release put at once.
	// Those need other rights with KMS, and raise other events.
	defaultPartSize = 16 << 20
	// defaultStreamedPartSize is smaller because a draft holds its parts in memory.
	defaultStreamedPartSize = 8 << 20
)

// Config is the s3 sink's settings.
type Config struct {
	Bucket      string  `yaml:"bucket" required:"true" doc:"The bucket, which must exist."`
	Prefix      string  `yaml:"prefix" doc:"A folder in the bucket under which every name goes; plain text."`
	Name        string  `yaml:"name" default:"{topic}/year={year}/month={month}/day={day}/hour={hour}/{topic}-{partition}-{first_offset}-{last_offset}-{batch_id}.{ext}" doc:"The template of an object's key under prefix."`
	TimeZone    string  `yaml:"time_zone" doc:"The IANA zone of the times in name, such as Europe/Berlin; UTC if unset."`
	Format      string  `yaml:"format" default:"lines" enum:"lines,json_array,envelope,parquet,avro,raw" doc:"How records are written."`
	Compression string  `yaml:"compression" enum:"none,gzip,zstd,snappy,deflate" doc:"If unset, snappy for parquet, deflate for avro, and otherwise none. Only those two take snappy, and avro takes deflate in place of gzip."`
	NullValues  string  `yaml:"null_values" enum:"reject,skip,empty" doc:"What becomes of a null value. If unset, json_array and envelope write null, and the other formats reject it."`
	Parquet     Parquet `yaml:"parquet" doc:"Settings of format parquet."`
	Avro        Avro    `yaml:"avro" doc:"Settings of format avro."`

	Region    string `yaml:"region" doc:"The bucket's region. If unset, that of the AWS environment, or else us-east-1."`
	Endpoint  string `yaml:"endpoint" doc:"The URL of an S3-compatible store; AWS if unset."`
	PathStyle *bool  `yaml:"path_style" doc:"Puts the bucket in the URL's path, not its host. If unset, true when there is an endpoint."`

	AccessKeyID     string            `yaml:"access_key_id" doc:"A static key. If unset, the usual AWS credential chain is used."`
	SecretAccessKey connectors.Secret `yaml:"secret_access_key" doc:"The secret of access_key_id."`
	SessionToken    connectors.Secret `yaml:"session_token" doc:"The token of a temporary access_key_id."`

	Encryption        Encryption          `yaml:"encryption" doc:"Server-side encryption; the bucket's default if unset."`
	StorageClass      string              `yaml:"storage_class" doc:"The objects' storage class, such as STANDARD_IA."`
	PartSize          connectors.ByteSize `yaml:"part_size" min:"5MiB" max:"5GiB" doc:"A larger object is uploaded in parts of this size. If unset, 16MiB, or 8MiB for a batch from the spool."`
	ConditionalWrites *bool               `yaml:"conditional_writes" doc:"Sends If-None-Match, so that no object can be replaced. True if unset; turn it off only for a store that refuses it."`
}

// Encryption asks the store to encrypt objects at rest.
type Encryption struct {
	Type        string            `yaml:"type" enum:"s3,kms,kms_dsse,customer" doc:"Who holds the key: SSE-S3, SSE-KMS, DSSE-KMS or SSE-C."`
	KMSKeyID    string            `yaml:"kms_key_id" doc:"The KMS key's id or ARN; the account's key for S3 if unset."`
	BucketKey   bool              `yaml:"bucket_key" doc:"For kms, uses an S3 Bucket Key, which makes fewer calls to KMS."`
	CustomerKey connectors.Secret `yaml:"customer_key" doc:"For customer, a 256-bit key in base64."`
}

type (
	// Parquet says how values become a Parquet file's columns.
	Parquet = parquet.Config
	// Avro says how values become an Avro file's fields.
	Avro = columns.Config
	// Column is one column of a Parquet file, or one field of an Avro file.
	Column = parquet.Column
)

// Validate checks the settings without reaching the store.
func (c Config) Validate() error {
	_, err := c.newSink()
	problems := []error{err}
	if c.Bucket == "" || strings.Contains(c.Bucket, "/") && !strings.HasPrefix(c.Bucket, "arn:") {
		problems = append(problems, errors.New("bucket: give only the bucket's name, with no s3:// before it, and put a folder in prefix"))
	}
	if len(c.Prefix) > maxKey/2 {
		problems = append(problems, fmt.Errorf("prefix: it has more than %d bytes, which leaves too few for names; shorten it", maxKey/2))
	}
	if strings.ContainsAny(c.Prefix, "{}") {
		problems = append(problems, errors.New("prefix: it is plain text; put placeholders in name"))
	}
	if c.Endpoint != "" {
		endpoint, err := url.Parse(c.Endpoint)
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || endpoint.RawQuery != "" {
			problems = append(problems, errors.New("endpoint: write it as https://host:port, with no credentials or query"))
		}
	}
	if (c.AccessKeyID == "") != (c.SecretAccessKey == "") || c.SessionToken != "" && c.AccessKeyID == "" {
		problems = append(problems, errors.New("access_key_id: give both it and secret_access_key, or neither"))
	}
	return errors.Join(problems...)
}

// Validate checks that the settings belong to the type.
func (e Encryption) Validate() error {
	switch {
	case e.KMSKeyID != "" && e.Type != "kms" && e.Type != "kms_dsse":
		return errors.New("kms_key_id: it needs type kms or kms_dsse")
	case e.BucketKey && e.Type != "kms":
		return errors.New("bucket_key: it needs type kms")
	case e.CustomerKey != "" && e.Type != "customer":
		return errors.New("customer_key: it needs type customer")
	case e.Type == "customer" && len(e.rawCustomerKey()) != 32:
		return errors.New("customer_key: it must be 32 bytes in base64, as from `openssl rand -base64 32`")
	}
	return nil
}

func (e Encryption) rawCustomerKey() []byte {
	key, err := base64.StdEncoding.DecodeString(string(e.CustomerKey))
	if err != nil {
		return nil
	}
	return key
}

func (c Config) conditional() bool { return c.ConditionalWrites == nil || *c.ConditionalWrites }

// ValidateIdempotent refuses a name that exactly-once delivery cannot use.
func (c Config) ValidateIdempotent() error {
	sink, err := c.newSink()
	if err != nil {
		return err
	}
	return sink.ValidateIdempotent()
}

// newSink returns a sink that still lacks its store.
func (c Config) newSink() (*objects.Sink, error) {
	sink, err := objects.NewSink(cmp.Or(c.Name, defaultName), c.TimeZone,
		objects.Encoding{Format: c.Format, Compression: c.Compression, Nulls: c.NullValues, Parquet: c.Parquet, Avro: c.Avro})
	if err == nil && !c.conditional() && !sink.Name.Uses(template.BatchID) {
		return nil, errors.New("name: without conditional_writes, only {batch_id} keeps two workers from writing one object; add it")
	}
	return sink, err
}
