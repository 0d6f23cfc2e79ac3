package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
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
	ifNoneMatch  *string
	// partSize is for an object that comes whole, and streamedPartSize for a draft.
	partSize, streamedPartSize int
}

// Traits implements [objects.Store].
func (b *bucket) Traits() objects.Traits {
	return objects.Traits{NamesFirst: true, PartSize: b.streamedPartSize, Memory: (b.streamedAtOnce() + 1) * b.streamedPartSize}
}

// Check implements [objects.Store].
func (b *bucket) Check(name string) error {
	if length := len(b.prefix) + len(name); length > maxKey {
		return fmt.Errorf("%w: the key has %d bytes, and S3 takes %d; use fewer placeholders in name", objects.ErrNameTooLong, length, maxKey)
	}
	return nil
}

// Compare implements [objects.Store].
func (b *bucket) Compare(ctx context.Context, name string, sum objects.Sum) error {
	key := b.prefix + name
	found, err := b.head(ctx, key)
	if err == nil {
		err = b.compare(ctx, key, found, sum)
	} else if isUnexplained(err) {
		err = fs.ErrNotExist
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, objects.ErrTaken) {
		return err
	}
	return classify(fmt.Errorf("look for s3://%s/%s: %w", b.name, key, err))
}

// Create implements [objects.Store].
func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	if err := b.Check(name); err != nil {
		return err
	}
	key, sum := b.prefix+name, objects.SumOf(data)
	return b.explain(name, b.create(ctx, key, sum, func() error {
		if len(data) > b.partSize {
			return b.putInParts(ctx, key, sum, data)
		}
		return b.put(ctx, key, sum, data)
	}))
}

// explain turns the error of a write into what an [objects.Store] returns.
func (b *bucket) explain(name string, err error) error {
	switch {
	case err == nil, errors.Is(err, objects.ErrTaken), errors.Is(err, objects.ErrRedo):
		return err
	case refusesLength(err, name):
		return fmt.Errorf("%w: the store refuses %q; give each long placeholder a folder of its own", objects.ErrNameTooLong, b.prefix+name)
	}
	return classify(fmt.Errorf("write s3://%s/%s%s: %w", b.name, b.prefix, name, err))
}

// create calls write unless the key is taken.
func (b *bucket) create(ctx context.Context, key string, sum objects.Sum, write func() error) error {
	found, err := b.lookUp(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		if err = write(); statusOf(err) != http.StatusPreconditionFailed {
			return err
		}
		found, err = b.head(ctx, key)
	}
	if err != nil {
		return err
	}
	return b.compare(ctx, key, found, sum)
}

// stored describes an object. Its digest is empty if it was uploaded as it was encoded.
type stored struct {
	size   int64
	digest string
}

// lookUp comes before a write, and returns fs.ErrNotExist if that may go ahead. It saves uploading a
// repeated batch, and protects objects in stores that ignore If-None-Match.
func (b *bucket) lookUp(ctx context.Context, key string) (stored, error) {
	// A HEAD's 403 or 400 is ambiguous: S3 answers 403 for a missing key if the user may not list
	// the bucket, and a HEAD response has no body to explain. A conditional upload is safe to try
	// anyway. Without one, a GET finds out the reason.
	found, err := b.head(ctx, key)
	if isUnexplained(err) && b.ifNoneMatch == nil {
		err = cmp.Or(b.read(ctx, key, 0, 1, io.Discard), err)
	} else if isUnexplained(err) {
		err = fs.ErrNotExist
	}
	return found, err
}

func (b *bucket) head(ctx context.Context, key string) (stored, error) {
	head, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &b.name, Key: &key,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if statusOf(err) == http.StatusNotFound {
		return stored{}, fs.ErrNotExist
	} else if err != nil {
		return stored{}, err
	}
	return stored{size: aws.ToInt64(head.ContentLength), digest: head.Metadata[digestKey]}, nil
}

// compare returns nil if the object has that content. It reads one that has no digest.
func (b *bucket) compare(ctx context.Context, key string, found stored, sum objects.Sum) error {
	if found.size == sum.Size && found.digest == "" {
		summer := objects.NewSummer()
		if err := b.read(ctx, key, 0, found.size, summer); err != nil {
			return err
		}
		found.digest = digestOf(summer.Sum())
	}
	if found != (stored{size: sum.Size, digest: digestOf(sum)}) {
		return objects.ErrTaken
	}
	return nil
}

func digestOf(sum objects.Sum) string { return hex.EncodeToString(sum.SHA256[:]) }

// read copies a range of an object.
func (b *bucket) read(ctx context.Context, key string, start, length int64, out io.Writer) error {
	found, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.name, Key: &key, Range: aws.String(fmt.Sprintf("bytes=%d-%d", start, start+length-1)),
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if statusOf(err) == http.StatusNotFound {
		return fs.ErrNotExist
	} else if err != nil {
		return err
	}
	defer found.Body.Close()
	_, err = io.Copy(out, io.LimitReader(found.Body, length))
	return err
}

var errNoETag = errors.New("the answer has no ETag, so it is not from an S3 store; check endpoint and any proxy")

func (b *bucket) put(ctx context.Context, key string, sum objects.Sum, data []byte) error {
	answer, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, IfNoneMatch: b.ifNoneMatch,
		Body: bytes.NewReader(data), ContentMD5: base64MD5(data),
		ContentType: &b.contentType, Metadata: map[string]string{digestKey: digestOf(sum)}, StorageClass: types.StorageClass(b.storageClass),
		ServerSideEncryption: b.encryption.kind, SSEKMSKeyId: b.encryption.kmsKeyID, BucketKeyEnabled: b.encryption.bucketKey,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if err == nil && aws.ToString(answer.ETag) == "" {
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
