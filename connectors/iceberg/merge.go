package iceberg

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"path"
	"strings"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"
)

const (
	// manifestPrefix starts the names of the sink's own manifests, the only ones that it merges.
	manifestPrefix = "holdfast-"
	// Once there are mergeCount manifests below mergeSize, they are merged, up to twice that size at a time.
	mergeCount = 32
	mergeSize  = 1 << 20
)

// isEnabled reads a property that is true by default as Iceberg does, for which any other word is false.
func isEnabled(properties iceberg.Properties, key string) bool {
	return strings.EqualFold(properties.Get(key, "true"), "true")
}

func isOwn(manifest iceberg.ManifestFile) bool {
	return strings.HasPrefix(path.Base(manifest.FilePath()), manifestPrefix)
}

// merge keeps the manifest list, which each commit copies, from growing with each commit.
// If it cannot, the commit goes ahead without.
func (c *committer) merge(ctx context.Context, v *version, a *attempt, manifests []iceberg.ManifestFile) []iceberg.ManifestFile {
	properties := iceberg.Properties(v.Properties)
	var small, rest []iceberg.ManifestFile
	size, due := int64(0), 0
	for _, manifest := range manifests {
		fits := isOwn(manifest) && manifest.Length() < mergeSize && int(manifest.PartitionSpecID()) == v.SpecID
		if fits {
			due++
		}
		if fits && size < 2*mergeSize {
			small, size = append(small, manifest), size+manifest.Length()
		} else {
			rest = append(rest, manifest)
		}
	}
	if due < max(2, properties.GetInt("commit.manifest.min-count-to-merge", mergeCount)) || !isEnabled(properties, "commit.manifest-merge.enabled") {
		return manifests
	}
	merged, err := c.mergeManifests(ctx, v, a, small)
	if err != nil {
		slog.Warn("could not merge a table's manifests", "table", c.table.name.String(), "error", err)
		return manifests
	}
	return append([]iceberg.ManifestFile{merged}, rest...)
}

func (c *committer) mergeManifests(ctx context.Context, v *version, a *attempt, manifests []iceberg.ManifestFile) (iceberg.ManifestFile, error) {
	contents := make([][]byte, len(manifests))
	var reading errgroup.Group
	reading.SetLimit(16)
	for i, manifest := range manifests {
		reading.Go(func() (err error) {
			contents[i], err = c.table.files.Read(ctx, manifest.FilePath())
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	return c.writeManifest(ctx, v, a, func(w *iceberg.ManifestWriter) error {
		for i, manifest := range manifests {
			if err := copyEntries(w, manifest, contents[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyEntries takes a manifest of the sink's own, which lists no deleted file.
func copyEntries(w *iceberg.ManifestWriter, manifest iceberg.ManifestFile, content []byte) error {
	entries, err := iceberg.NewManifestReader(manifest, bytes.NewReader(content))
	for err == nil {
		var entry iceberg.ManifestEntry
		if entry, err = entries.ReadEntry(); errors.Is(err, io.EOF) {
			return entries.Close()
		} else if err == nil {
			err = w.Existing(entry)
		}
	}
	return err
}
