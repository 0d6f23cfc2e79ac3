// Package s3 is the sink that writes each batch as an object, in Amazon S3 or
// any store that speaks its API.
package s3

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/holdfast-sink/holdfast/connectors"
)

const maxIdleConnections = 1024

// Plugin describes the s3 sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:        "s3",
		Version:     "1.0.0",
		Summary:     "Writes each batch as an object in Amazon S3 or a compatible store.",
		Idempotent:  true,
		StoresFiles: true,
		Env:         []string{"AWS_*"},
		Open:        open,
	}
}

// open does not probe the bucket, which would need more rights than writing does.
func open(ctx context.Context, config Config) (connectors.Sink, error) {
	sink, err := config.newSink()
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	client, err := newClient(ctx, config)
	if err != nil {
		return nil, connectors.Fatal(fmt.Errorf("read the AWS environment and profile: %w", err))
	}
	store := &bucket{
		client:           client,
		name:             config.Bucket,
		contentType:      sink.Encoder.ContentType(),
		storageClass:     config.StorageClass,
		encryption:       config.Encryption.headers(),
		partSize:         int(cmp.Or(config.PartSize, defaultPartSize)),
		streamedPartSize: int(cmp.Or(config.PartSize, defaultStreamedPartSize)),
	}
	if prefix := strings.Trim(config.Prefix, "/"); prefix != "" {
		store.prefix = prefix + "/"
	}
	// With a Content-Encoding, some clients would unpack what is named .gz and others not.
	if config.Format != "parquet" && config.Format != "avro" && cmp.Or(config.Compression, "none") != "none" {
		store.contentType = "application/" + config.Compression
	}
	if config.conditional() {
		store.ifNoneMatch = aws.String("*")
	}
	sink.Store = store
	return sink, nil
}

func newClient(ctx context.Context, config Config) (*s3.Client, error) {
	options := []func(*awsconfig.LoadOptions) error{
		awsconfig.WithRegion(config.Region),
		awsconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
			transport.MaxIdleConns, transport.MaxIdleConnsPerHost = maxIdleConnections, maxIdleConnections
			transport.DisableCompression = true
		})),
	}
	if config.AccessKeyID != "" {
		options = append(options, awsconfig.WithCredentialsProvider(
			credentials.NewStaticCredentialsProvider(config.AccessKeyID, string(config.SecretAccessKey), string(config.SessionToken))))
	}
	loaded, err := awsconfig.LoadDefaultConfig(ctx, append(options, awsconfig.WithDefaultRegion("us-east-1"))...)
	if err != nil {
		return nil, err
	}
	return s3.NewFromConfig(loaded, func(o *s3.Options) {
		if config.Endpoint != "" {
			o.BaseEndpoint = &config.Endpoint
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		if config.PathStyle != nil {
			o.UsePathStyle = *config.PathStyle
		}
		// The worker retries, where its back-off and metrics can see it.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Every store checks Content-MD5, while many refuse the SDK's newer checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.APIOptions = append(o.APIOptions, withoutAcceptEncoding)
	}), nil
}

// withoutAcceptEncoding keeps the SDK from setting that header, and so from
// signing it. Google Cloud Storage changes it before it checks the signature.
func withoutAcceptEncoding(stack *middleware.Stack) error {
	_, err := stack.Finalize.Remove("DisableAcceptEncodingGzip")
	return err
}
