package s3

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	partsAtOnce  = 4
	abortTimeout = 3 * time.Second
)

func (b *bucket) putInParts(ctx context.Context, o object) (err error) {
	upload, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &b.name, Key: &o.key,
		ContentType: &b.contentType, Metadata: map[string]string{digestKey: o.digest}, StorageClass: types.StorageClass(b.storageClass),
		ServerSideEncryption: b.encryption.kind, SSEKMSKeyId: b.encryption.kmsKeyID, BucketKeyEnabled: b.encryption.bucketKey,
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			b.abort(ctx, o.key, upload.UploadId)
		}
	}()
	parts, err := b.uploadParts(ctx, o, upload.UploadId)
	if err != nil {
		return err
	}
	stored, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &b.name, Key: &o.key, UploadId: upload.UploadId, IfNoneMatch: b.ifNoneMatch,
		MultipartUpload:      &types.CompletedMultipartUpload{Parts: parts},
		SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
	})
	if err == nil && aws.ToString(stored.ETag) == "" {
		return errNoETag
	}
	return err
}

func (b *bucket) uploadParts(ctx context.Context, o object, uploadID *string) ([]types.CompletedPart, error) {
	parts := make([]types.CompletedPart, (len(o.data)+b.partSize-1)/b.partSize)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for i := range parts {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			data, number := o.data[i*b.partSize:min((i+1)*b.partSize, len(o.data))], aws.Int32(int32(i+1))
			stored, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
				Bucket: &b.name, Key: &o.key, UploadId: uploadID, PartNumber: number,
				Body: bytes.NewReader(data), ContentMD5: base64MD5(data),
				SSECustomerAlgorithm: b.encryption.customerAlgorithm, SSECustomerKey: b.encryption.customerKey, SSECustomerKeyMD5: b.encryption.customerKeyMD5,
			})
			if err == nil {
				parts[i] = types.CompletedPart{ETag: stored.ETag, PartNumber: number}
			}
			return err
		})
	}
	return parts, group.Wait()
}

// abort frees an upload's parts, which are billed until then. It outlives ctx,
// since a timeout is the usual reason for it.
func (b *bucket) abort(ctx context.Context, key string, uploadID *string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: uploadID})
	if err != nil && statusOf(err) != http.StatusNotFound {
		slog.Warn("could not abort a multipart upload; a lifecycle rule on the bucket can remove its parts", "bucket", b.name, "key", key, "error", err)
	}
}
