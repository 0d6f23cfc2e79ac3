package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
)

const (
	// manifestPrefix starts the names of the sink's own manifests, the only ones that it merges or deletes.
	manifestPrefix = "holdfast-"
	// Once there are mergeCount manifests below mergeSize, they are merged, up to twice that size at a time.
	mergeCount = 32
	mergeSize  = 1 << 20

	maxAgeProperty = "history.expire.max-snapshot-age-ms"
	// Snapshots are expired once minExpired are due, and maxExpired at a time.
	minExpired = 8
	maxExpired = 32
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

// expirable returns the oldest snapshots that the table's own retention lets go, and the one after them.
//
// Each is an append that another append follows, so all its data files stay in
// the table. Anything else, and any table with other branches or tags, is left to a full expiry.
func expirable(m *catalog.Metadata, now time.Time) (old []*catalog.Snapshot, next *catalog.Snapshot) {
	properties, branch := iceberg.Properties(m.Properties), m.Refs[catalog.Main]
	age, err := strconv.ParseInt(properties[maxAgeProperty], 10, 64)
	if err != nil || len(m.Refs) != 1 || !isEnabled(properties, "gc.enabled") {
		return nil, nil
	}
	age = *cmp.Or(branch.MaxSnapshotAge, &age)
	keep := max(1, *cmp.Or(branch.MinSnapshots, new(int64(properties.GetInt("history.expire.min-snapshots-to-keep", 1)))))
	var line []*catalog.Snapshot
	for i := range m.Snapshots {
		line = append(line, &m.Snapshots[i])
	}
	slices.SortFunc(line, func(a, b *catalog.Snapshot) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for i := 1; i < len(line); i++ {
		if line[i].ParentID == nil || *line[i].ParentID != line[i-1].ID {
			return nil, nil // a rollback or a staged write has forked the history
		}
	}
	if len(line) == 0 || line[len(line)-1].ID != branch.SnapshotID {
		return nil, nil
	}
	n := 0
	for n < maxExpired && int64(len(line)-n) > keep && now.UnixMilli()-line[n].Millis > age &&
		line[n].Summary()["operation"] == "append" && line[n+1].Summary()["operation"] == "append" {
		n++
	}
	return line[:n], line[n]
}

// expire adds the expiry of old snapshots to a commit, since the table's metadata lists each one.
func (c *committer) expire(ctx context.Context, v *version, a *attempt, now time.Time) {
	old, next := expirable(v.Metadata, now)
	if len(old) < minExpired {
		return
	}
	lists := make([][]iceberg.ManifestFile, len(old)+1)
	var reading errgroup.Group
	reading.SetLimit(16)
	for i, snapshot := range append(slices.Clone(old), next) {
		reading.Go(func() (err error) {
			lists[i], err = c.readList(ctx, snapshot.ManifestList)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		slog.Warn("could not expire a table's snapshots", "table", c.table.name.String(), "error", err)
		return
	}
	seen := map[string]bool{}
	for _, manifest := range lists[len(old)] {
		seen[manifest.FilePath()] = true
	}
	for i, snapshot := range old {
		a.expired = append(a.expired, snapshot.ManifestList)
		for _, manifest := range lists[i] {
			if location := manifest.FilePath(); isOwn(manifest) && !seen[location] {
				seen[location], a.expired = true, append(a.expired, location)
			}
		}
	}
	a.change.RemoveSnapshots(old)
}
