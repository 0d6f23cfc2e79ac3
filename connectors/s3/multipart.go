package s3

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

const (
	partsAtOnce  = 4
	abortTimeout = 3 * time.Second
)

// upload is a multipart upload. It ends with abort, which does nothing once it is complete.
type upload struct {
	*bucket
	key   string
	id    *string
	parts []*types.CompletedPart
	done  bool

	// sending has the parts in flight. Its context ends when one fails.
	sending    *errgroup.Group
	sendingCtx context.Context
	cancel     context.CancelFunc
}

func (b *bucket) putInParts(ctx context.Context, key string, sum objects.Sum, data []byte) error {
	u, err := b.beginUpload(ctx, key, &sum, partsAtOnce)
	if err != nil {
		return err
	}
	defer u.abort(ctx)
	for part := range slices.Chunk(data, b.partSize) {
		if err := u.send(part, func() {}); err != nil {
			return err
		}
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	return u.complete(ctx)
}

// beginUpload leaves the digest out if sum is nil. It cannot be added later.
func (b *bucket) beginUpload(ctx context.Context, key string, sum *objects.Sum, atOnce int) (*upload, error) {
	var metadata map[string]string
	if sum != nil {
		metadata = map[string]string{digestKey: digestOf(*sum)}
	}
	begun, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &b.name, Key: &key,
		ContentType: &b.contentType, Metadata: metadata, StorageClass: types.StorageClass(b.storageClass),
		ServerSideEncryption: b.encryption.kind, SSEKMSKeyId: b.encryption.kmsKeyID, BucketKeyEnabled: b.encryption.bucketKey,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if err != nil {
		return nil, err
	}
	u := &upload{bucket: b, key: key, id: begun.UploadId}
	ctx, u.cancel = context.WithCancel(ctx)
	u.sending, u.sendingCtx = errgroup.WithContext(ctx)
	u.sending.SetLimit(atOnce)
	return u, nil
}

// send starts on the next part as soon as there is room, and calls sent once the store has it.
// An error is that of an earlier part.
func (u *upload) send(data []byte, sent func()) error {
	if u.sendingCtx.Err() != nil {
		return cmp.Or(u.sending.Wait(), u.sendingCtx.Err())
	}
	part := &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() error {
		answer, err := u.client.UploadPart(u.sendingCtx, &s3.UploadPartInput{
			Bucket: &u.name, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber,
			Body: bytes.NewReader(data), ContentMD5: base64MD5(data),
			SSECustomerAlgorithm: u.encryption.customerAlgorithm, SSECustomerKey: u.encryption.customerKey, SSECustomerKeyMD5: u.encryption.customerKeyMD5,
		})
		if err == nil {
			part.ETag = answer.ETag
			sent()
		}
		return err
	})
	return nil
}

// complete needs every part to have been sent.
func (u *upload) complete(ctx context.Context) error {
	parts := make([]types.CompletedPart, len(u.parts))
	for i, part := range u.parts {
		parts[i] = *part
	}
	answer, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &u.name, Key: &u.key, UploadId: u.id, IfNoneMatch: u.ifNoneMatch,
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: parts},
		SSECustomerAlgorithm: u.encryption.customerAlgorithm, SSECustomerKey: u.encryption.customerKey, SSECustomerKeyMD5: u.encryption.customerKeyMD5,
	})
	if err == nil && aws.ToString(answer.ETag) == "" {
		return errNoETag
	}
	u.done = err == nil
	return err
}

// abort frees an upload's parts, which are billed until then. It outlives ctx,
// since a timeout is the usual reason for it.
func (u *upload) abort(ctx context.Context) {
	u.cancel()
	_ = u.sending.Wait()
	if u.done {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_, err := u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.name, Key: &u.key, UploadId: u.id})
	if err != nil && statusOf(err) != http.StatusNotFound {
		slog.Warn("could not abort a multipart upload; a lifecycle rule on the bucket can remove its parts", "bucket", u.name, "key", u.key, "error", err)
	}
}
