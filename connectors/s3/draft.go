package s3

import (
	"context"
	"errors"
	"io/fs"

	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

// streamedBytes bounds a draft's parts in flight, though one is always allowed.
const streamedBytes = 16 << 20

func (b *bucket) streamedAtOnce() int { return max(streamedBytes/b.streamedPartSize, 1) }

// sizeOfPart doubles every thousand parts from the 6,000th, since an object may have only 10,000.
// With the least part_size that makes 175 GiB, above what any batch becomes.
func (b *bucket) sizeOfPart(earlier int) int { return b.streamedPartSize << max(earlier/1000-5, 0) }

// draft implements [objects.Draft]. Its parts are uploaded, unless the object is there already, or
// the upload has to wait for a second writing.
type draft struct {
	bucket *bucket
	ctx    context.Context
	name   string
	summer *objects.Summer
	parts  int

	upload *upload
	// spare has the buffers of parts that were sent.
	spare chan []byte

	// found is set if the object is there. One without a digest is read into foundSummer, a part
	// at a time, so that the write's timeout does not have to cover all of it.
	found       *stored
	foundSummer *objects.Summer

	// verdict, if it is set, is what Publish returns.
	verdict error
}

// Begin implements [objects.Store].
func (b *bucket) Begin(ctx context.Context, name string, sum *objects.Sum) (objects.Draft, error) {
	d := &draft{bucket: b, ctx: ctx, name: name, summer: objects.NewSummer(), spare: make(chan []byte, b.streamedAtOnce()+1)}
	found, err := b.lookUp(ctx, b.prefix+name)
	switch archived := b.storageClass == "GLACIER" || b.storageClass == "DEEP_ARCHIVE"; {
	case err == nil:
		if d.found = &found; found.digest == "" {
			d.foundSummer = objects.NewSummer()
		}
	case !errors.Is(err, fs.ErrNotExist):
	case sum == nil && archived: // it could not be read back, so it must have a digest
		d.verdict, err = objects.ErrRedo, nil
	default:
		d.upload, err = b.beginUpload(ctx, b.prefix+name, sum, b.streamedAtOnce())
	}
	if err = b.explain(name, err); errors.Is(err, objects.ErrNameTooLong) {
		d.verdict = err
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *draft) Add(part []byte) ([]byte, error) {
	if err := d.take(part); err != nil {
		return nil, d.bucket.explain(d.name, err)
	}
	if d.upload == nil {
		return part[:0], nil
	}
	size := d.bucket.sizeOfPart(d.parts)
	select {
	case buffer := <-d.spare:
		if cap(buffer) == size {
			return buffer[:0], nil
		}
	default:
	}
	return make([]byte, 0, size), nil
}

func (d *draft) take(part []byte) error {
	start := d.summer.Sum().Size
	_, _ = d.summer.Write(part)
	d.parts++
	switch spare := d.spare; {
	case d.upload != nil:
		return d.upload.send(part, func() { spare <- part })
	case d.foundSummer != nil && start+int64(len(part)) <= d.found.size:
		return d.bucket.read(d.ctx, d.bucket.prefix+d.name, start, int64(len(part)), d.foundSummer)
	}
	return nil
}

func (d *draft) Finish(last []byte) error {
	err := d.take(last)
	if err == nil && d.upload != nil {
		err = d.upload.sending.Wait()
	}
	d.spare = nil
	return d.bucket.explain(d.name, err)
}

func (d *draft) Sum() (objects.Sum, error) { return d.summer.Sum(), nil }

func (d *draft) Publish(name string) error {
	key, sum := d.bucket.prefix+name, d.summer.Sum()
	switch {
	case name != d.name:
		return objects.ErrRedo
	case d.verdict != nil:
		return d.verdict
	case d.found == nil:
		return d.bucket.explain(name, d.bucket.create(d.ctx, key, sum, func() error { return d.upload.complete(d.ctx) }))
	case d.foundSummer != nil:
		d.found.digest = digestOf(d.foundSummer.Sum())
	}
	return d.bucket.compare(d.ctx, key, *d.found, sum)
}

func (d *draft) Discard() {
	if d.upload != nil {
		d.upload.abort(d.ctx)
	}
}
