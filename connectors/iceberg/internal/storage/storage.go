// Package storage reads and writes a table's files, on local disk or in S3.
//
// A location is not a URL: nothing in it is escaped. Every file gets a random
// name, so no writer can replace another's.
package storage

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Draft is a file in the making. One of Finish and Abort ends it, and Abort may follow a failed Finish.
type Draft interface {
	io.Writer
	// Buffered is how many bytes it holds in memory.
	Buffered() int64
	// Finish returns once the file is durable.
	Finish() error
	Abort()
}

type store interface {
	create(ctx context.Context, path string) (Draft, error)
	read(ctx context.Context, path string) ([]byte, error)
	remove(ctx context.Context, path string) error
}

// Files is safe for concurrent use.
type Files struct{ s3 *buckets }

// New reaches nothing until a file is used. vend gives the catalog's settings for the table.
func New(shared *S3, vend func(context.Context) (map[string]string, error)) *Files {
	return &Files{s3: &buckets{shared: shared, vend: vend, lock: make(chan struct{}, 1)}}
}

func (f *Files) resolve(location string) (store, string, error) {
	switch scheme, path, _ := strings.Cut(location, ":"); {
	case strings.HasPrefix(location, "/"):
		return disk{}, location, nil
	case scheme == "file" && strings.HasPrefix(path, "/") && (!strings.HasPrefix(path, "//") || strings.HasPrefix(path, "///")):
		return disk{}, path, nil
	case (scheme == "s3" || scheme == "s3a" || scheme == "s3n") && strings.HasPrefix(path, "//"):
		return f.s3, path[len("//"):], nil
	}
	return nil, "", connectors.Fatal(fmt.Errorf("the table has a file at %q, and this sink reaches only s3:// and file:/// locations", location))
}

// Create starts a file, whose methods end when ctx does.
func (f *Files) Create(ctx context.Context, location string) (Draft, error) {
	store, path, err := f.resolve(location)
	if err != nil {
		return nil, err
	}
	return store.create(ctx, path)
}

// Put writes a whole file.
func (f *Files) Put(ctx context.Context, location string, data []byte) error {
	draft, err := f.Create(ctx, location)
	if err != nil {
		return err
	}
	if _, err = draft.Write(data); err == nil {
		err = draft.Finish()
	}
	if err != nil {
		draft.Abort()
	}
	return err
}

// Read returns a whole file.
func (f *Files) Read(ctx context.Context, location string) ([]byte, error) {
	store, path, err := f.resolve(location)
	if err != nil {
		return nil, err
	}
	return store.read(ctx, path)
}

// Remove deletes a file, if it exists.
func (f *Files) Remove(ctx context.Context, location string) error {
	store, path, err := f.resolve(location)
	if err != nil {
		return err
	}
	return store.remove(ctx, path)
}
