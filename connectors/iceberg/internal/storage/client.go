package storage

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/holdfast-sink/holdfast/connectors"
)

// renewEvery is how long a table's settings are used if they do not say when they expire.
const renewEvery = 5 * time.Minute

// S3Settings are the user's, which go before the catalog's.
type S3Settings struct {
	Region, Endpoint              string
	PathStyle                     *bool
	AccessKeyID                   string
	SecretAccessKey, SessionToken connectors.Secret
}

// S3 is what all of a sink's tables share: the user's settings, the AWS environment and the connections.
type S3 struct {
	settings    S3Settings
	environment func() (aws.Config, error)
}

// NewS3 reads the environment only once a table turns out to be in S3.
func NewS3(settings S3Settings) *S3 {
	return &S3{settings: settings, environment: sync.OnceValues(func() (aws.Config, error) {
		return awsconfig.LoadDefaultConfig(context.Background(), awsconfig.WithDefaultRegion("us-east-1"),
			awsconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
				transport.MaxIdleConnsPerHost = transport.MaxIdleConns
			})))
	})}
}

// buckets is one table's way into S3.
type buckets struct {
	shared *S3
	vend   func(context.Context) (map[string]string, error)

	// lock guards current. It is a channel so that a cancelled write can stop waiting.
	lock    chan struct{}
	current *client
}

type client struct {
	*s3.Client
	renewAt time.Time
	// vended says that the credentials are the catalog's.
	vended     bool
	encryption types.ServerSideEncryption
	kmsKeyID   *string
}

// client is asked before each request, since credentials may expire in the middle of an upload.
// It does not return refused again.
func (b *buckets) client(ctx context.Context, refused *client) (*client, error) {
	select {
	case b.lock <- struct{}{}:
		defer func() { <-b.lock }()
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the table's storage settings: %w", ctx.Err())
	}
	if b.current != nil && b.current != refused && time.Now().Before(b.current.renewAt) {
		return b.current, nil
	}
	vended, err := b.vend(ctx)
	if err == nil {
		b.current, err = b.shared.newClient(vended)
	}
	return b.current, err
}

func (s *S3) newClient(vended map[string]string) (*client, error) {
	environment, err := s.environment()
	if err != nil {
		return nil, connectors.Fatal(fmt.Errorf("read the AWS environment and profile: %w", err))
	}
	own, c := s.settings, &client{renewAt: time.Now().Add(renewEvery)}
	if err := c.setEncryption(vended["s3.sse.type"], vended["s3.sse.key"]); err != nil {
		return nil, err
	}
	if own.AccessKeyID != "" {
		environment.Credentials = credentials.NewStaticCredentialsProvider(own.AccessKeyID, string(own.SecretAccessKey), string(own.SessionToken))
	} else if key := vended["s3.access-key-id"]; key != "" {
		environment.Credentials, c.vended = credentials.NewStaticCredentialsProvider(key, vended["s3.secret-access-key"], vended["s3.session-token"]), true
		if millis, err := strconv.ParseInt(vended["s3.session-token-expires-at-ms"], 10, 64); err == nil {
			c.renewAt = time.Now().Add(max(time.Until(time.UnixMilli(millis))/2, time.Second))
		}
	}
	environment.Region = cmp.Or(own.Region, vended["s3.region"], vended["client.region"], environment.Region)
	c.Client = s3.NewFromConfig(environment, func(o *s3.Options) {
		if endpoint := cmp.Or(own.Endpoint, vended["s3.endpoint"]); endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		if given, err := strconv.ParseBool(vended["s3.path-style-access"]); err == nil && own.Endpoint == "" {
			o.UsePathStyle = given
		}
		o.UsePathStyle = *cmp.Or(own.PathStyle, &o.UsePathStyle)
		// Every store checks Content-MD5, while many refuse the SDK's newer checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return c, nil
}

func (c *client) setEncryption(kind, key string) error {
	switch kind {
	case "", "none":
		return nil
	case "s3":
		c.encryption = types.ServerSideEncryptionAes256
		return nil
	case "kms":
		c.encryption = types.ServerSideEncryptionAwsKms
	case "dsse-kms":
		c.encryption = types.ServerSideEncryptionAwsKmsDsse
	default:
		return connectors.Fatal(fmt.Errorf("the catalog asks for s3.sse.type %.20q, and this sink knows only s3, kms and dsse-kms", kind))
	}
	if key != "" {
		c.kmsKeyID = &key
	}
	return nil
}
