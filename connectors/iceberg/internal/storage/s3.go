package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	// partSize is the least that S3 takes. Its 10,000 parts hold more than the largest batch.
	partSize = 5 << 20
	// A file of up to maxSmallFile bytes gets a buffer to suit it, and any other a whole part's.
	maxSmallFile = 1 << 20
	abortTimeout = 3 * time.Second
)

var partBuffers = sync.Pool{New: func() any { return new([partSize]byte) }}

var errNoETag = errors.New("the answer has no ETag, so it is not from an S3 store; check s3.endpoint and any proxy")

// object is a place in S3.
type object struct {
	buckets     *buckets
	bucket, key string
}

func (b *buckets) at(path string) object {
	bucket, key, _ := strings.Cut(path, "/")
	return object{b, bucket, key}
}

// do makes one request. If the catalog's credentials are refused, it asks for new ones and tries once more.
func (o *object) do(ctx context.Context, what string, request func(*client) error) error {
	var refused *client
	for {
		c, err := o.buckets.client(ctx, refused)
		if err != nil {
			return err
		}
		if err = request(c); err == nil {
			return nil
		}
		if status := statusOf(err); refused != nil || !c.vended || status != http.StatusForbidden && status != http.StatusBadRequest {
			return classify(fmt.Errorf("%s s3://%s/%s: %w", what, o.bucket, o.key, err))
		}
		refused = c
	}
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

// transientCodes are worth a retry despite a 4xx status. A manifest may be missing because its snapshot has just expired.
var transientCodes = []string{
	"RequestTimeout", "RequestTimeTooSkewed", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch", "NoSuchUpload", "InvalidPart", "NoSuchKey",
	"SlowDown", "Throttling", "ThrottlingException", "KMS.ThrottlingException", "TokenRefreshRequired", "QuotaExceeded", "XMinioAdminBucketQuotaExceeded",
}

// classify never rejects: a store does not look into a file, so no record can be at fault.
func classify(err error) error {
	coded, isCoded := errors.AsType[smithy.APIError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	remedy := "check s3.region and s3.endpoint, and that the bucket exists"
	switch status := statusOf(err); {
	case untrusted:
		remedy = "name the store's authority in AWS_CA_BUNDLE"
	case status < 300, status >= 500, isCoded && slices.Contains(transientCodes, coded.ErrorCode()), status == http.StatusTemporaryRedirect,
		status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests:
		return err
	case status == http.StatusUnauthorized, status == http.StatusForbidden, isCoded && strings.HasSuffix(coded.ErrorCode(), "Token"):
		remedy = "check the credentials, and that they may get, put and delete objects under the table's location"
	}
	return connectors.Fatal(fmt.Errorf("%w; %s", err, remedy))
}

func (b *buckets) read(ctx context.Context, path string) (data []byte, err error) {
	o := b.at(path)
	err = o.do(ctx, "read", func(c *client) error {
		found, err := c.GetObject(ctx, &s3.GetObjectInput{Bucket: &o.bucket, Key: &o.key})
		if err != nil {
			return err
		}
		data, err = io.ReadAll(found.Body)
		return errors.Join(err, found.Body.Close())
	})
	return data, err
}

func (b *buckets) remove(ctx context.Context, path string) error {
	o := b.at(path)
	return o.do(ctx, "delete", func(c *client) error {
		_, err := c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key})
		return err
	})
}

func (b *buckets) create(ctx context.Context, path string) (Draft, error) {
	return &upload{object: b.at(path), ctx: ctx}, nil
}

// upload holds one part at a time. A file of less than a part is sent in one request.
type upload struct {
	object
	ctx   context.Context
	part  []byte
	id    *string
	parts []types.CompletedPart
}

func (u *upload) Buffered() int64 { return int64(cap(u.part)) }

func (u *upload) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(u.part) == partSize {
			if err := u.sendPart(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), partSize-len(u.part))
		u.reserve(len(u.part) + n)
		u.part, rest = append(u.part, rest[:n]...), rest[n:]
	}
	return len(data), nil
}

func (u *upload) reserve(size int) {
	switch {
	case size <= cap(u.part):
	case size <= maxSmallFile:
		u.part = append(make([]byte, 0, min(2*size, maxSmallFile)), u.part...)
	default:
		u.part = append(partBuffers.Get().(*[partSize]byte)[:0], u.part...)
	}
}

func (u *upload) digest() *string {
	sum := md5.Sum(u.part)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

func (u *upload) sendPart() error {
	return u.do(u.ctx, "write", func(c *client) error {
		if u.id == nil {
			started, err := c.CreateMultipartUpload(u.ctx, &s3.CreateMultipartUploadInput{Bucket: &u.bucket, Key: &u.key, ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKeyID})
			if err != nil {
				return err
			}
			u.id = started.UploadId
		}
		number := aws.Int32(int32(len(u.parts) + 1))
		stored, err := c.UploadPart(u.ctx, &s3.UploadPartInput{Bucket: &u.bucket, Key: &u.key, UploadId: u.id, PartNumber: number, Body: bytes.NewReader(u.part), ContentMD5: u.digest()})
		if err == nil {
			u.parts, u.part = append(u.parts, types.CompletedPart{ETag: stored.ETag, PartNumber: number}), u.part[:0]
		}
		return err
	})
}

// Finish lets another file have the buffer, but not after a failure: the HTTP client may still be reading it then.
func (u *upload) Finish() error {
	err := u.complete()
	if err == nil && cap(u.part) == partSize {
		partBuffers.Put((*[partSize]byte)(u.part[:partSize]))
		u.part = nil
	}
	return err
}

func (u *upload) complete() error {
	if u.id == nil {
		return u.do(u.ctx, "write", func(c *client) error {
			stored, err := c.PutObject(u.ctx, &s3.PutObjectInput{
				Bucket: &u.bucket, Key: &u.key, Body: bytes.NewReader(u.part), ContentMD5: u.digest(), ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKeyID,
			})
			if err == nil && aws.ToString(stored.ETag) == "" {
				return errNoETag
			}
			return err
		})
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	return u.do(u.ctx, "write", func(c *client) error {
		stored, err := c.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{Bucket: &u.bucket, Key: &u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts}})
		if err == nil && aws.ToString(stored.ETag) == "" {
			return errNoETag
		}
		return err
	})
}

// Abort frees the parts, which are billed until then. It outlives the context, since a timeout is the usual reason for it.
func (u *upload) Abort() {
	if u.id == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	err := u.do(ctx, "abort the upload of", func(c *client) error {
		_, err := c.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.bucket, Key: &u.key, UploadId: u.id})
		return err
	})
	if err != nil && statusOf(err) != http.StatusNotFound {
		slog.Warn("could not abort a multipart upload; a lifecycle rule on the bucket can remove its parts", "error", err)
	}
}
