package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

const (
	maxKey = 1024
	// digestKey is the user metadata that holds the SHA-256 of an object's content. The ETag cannot
	// serve for that, since encryption and part sizes change it.
	digestKey = "holdfast-sha256"
)

// bucket stores objects under a prefix.
type bucket struct {
	client       *s3.Client
	name, prefix string
	contentType  string
	storageClass string
	encryption   encryptionHeaders
	partSize     int
	ifNoneMatch  *string
}

// object is one upload.
type object struct {
	key, digest string
	data        []byte
}

func (b *bucket) objectOf(name string, data []byte) object {
	digest := sha256.Sum256(data)
	return object{key: b.prefix + name, digest: hex.EncodeToString(digest[:]), data: data}
}

// Holds implements [objects.Store].
func (b *bucket) Holds(ctx context.Context, name string, data []byte) (bool, error) {
	o := b.objectOf(name, data)
	err := b.compare(ctx, o)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, objects.ErrTaken) || isUnexplained(err) {
		return err == nil, nil
	}
	return false, classify(fmt.Errorf("look for s3://%s/%s: %w", b.name, o.key, err))
}

// Create implements [objects.Store].
func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	o := b.objectOf(name, data)
	if len(o.key) > maxKey {
		return fmt.Errorf("%w: the key has %d bytes, and S3 takes %d; use fewer placeholders in name", objects.ErrNameTooLong, len(o.key), maxKey)
	}
	err := b.create(ctx, o)
	switch {
	case err == nil || errors.Is(err, objects.ErrTaken):
		return err
	case refusesLength(err, name):
		return fmt.Errorf("%w: the store refuses %q; give each long placeholder a folder of its own", objects.ErrNameTooLong, o.key)
	}
	return classify(fmt.Errorf("write s3://%s/%s: %w", b.name, o.key, err))
}

func (b *bucket) create(ctx context.Context, o object) error {
	// A HEAD comes first. It saves uploading a repeated batch, and protects objects in stores that
	// ignore If-None-Match. But its 403 or 400 is ambiguous: S3 answers 403 for a missing key if
	// the user may not list the bucket, and a HEAD response has no body to explain. A conditional
	// upload is safe to try anyway. Without one, a GET finds out the reason.
	err := b.compare(ctx, o)
	if isUnexplained(err) && b.ifNoneMatch == nil {
		err = cmp.Or(b.readOneByte(ctx, o), err)
	} else if isUnexplained(err) {
		err = fs.ErrNotExist
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(o.data) > b.partSize {
		err = b.putInParts(ctx, o)
	} else {
		err = b.put(ctx, o)
	}
	if statusOf(err) == http.StatusPreconditionFailed {
		return b.compare(ctx, o)
	}
	return err
}

// compare returns nil if the stored object has the same content.
func (b *bucket) compare(ctx context.Context, o object) error {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &b.name, Key: &o.key,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	switch {
	case statusOf(err) == http.StatusNotFound:
		return fs.ErrNotExist
	case err != nil:
		return err
	case head.Metadata[digestKey] != o.digest || aws.ToInt64(head.ContentLength) != int64(len(o.data)):
		return objects.ErrTaken
	}
	return nil
}

// readOneByte checks whether the object exists with a GET, whose error response has a body.
func (b *bucket) readOneByte(ctx context.Context, o object) error {
	found, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.name, Key: &o.key, Range: aws.String("bytes=0-0"),
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if statusOf(err) == http.StatusNotFound {
		return fs.ErrNotExist
	} else if err != nil {
		return err
	}
	return found.Body.Close()
}

var errNoETag = errors.New("the answer has no ETag, so it is not from an S3 store; check endpoint and any proxy")

func (b *bucket) put(ctx context.Context, o object) error {
	stored, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &o.key, IfNoneMatch: b.ifNoneMatch,
		Body: bytes.NewReader(o.data), ContentMD5: base64MD5(o.data),
		ContentType: &b.contentType, Metadata: map[string]string{digestKey: o.digest}, StorageClass: types.StorageClass(b.storageClass),
		ServerSideEncryption: b.encryption.kind, SSEKMSKeyId: b.encryption.kmsKeyID, BucketKeyEnabled: b.encryption.bucketKey,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if err == nil && aws.ToString(stored.ETag) == "" {
		return errNoETag
	}
	return err
}

func base64MD5(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// encryptionHeaders is an [Encryption] as the SDK takes it.
type encryptionHeaders struct {
	kind                                           types.ServerSideEncryption
	kmsKeyID                                       *string
	bucketKey                                      *bool
	customerAlgorithm, customerKey, customerKeyMD5 *string
}

func (e Encryption) headers() (h encryptionHeaders) {
	switch e.Type {
	case "s3":
		h.kind = types.ServerSideEncryptionAes256
	case "kms":
		h.kind = types.ServerSideEncryptionAwsKms
	case "kms_dsse":
		h.kind = types.ServerSideEncryptionAwsKmsDsse
	case "customer":
		key := e.rawCustomerKey()
		h.customerAlgorithm, h.customerKey, h.customerKeyMD5 = aws.String("AES256"), aws.String(base64.StdEncoding.EncodeToString(key)), base64MD5(key)
	}
	if e.KMSKeyID != "" {
		h.kmsKeyID = &e.KMSKeyID
	}
	if e.BucketKey {
		h.bucketKey = &e.BucketKey
	}
	return h
}
