package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
)

// engineName is in the summary of each snapshot that the sink makes.
const engineName = "holdfast"

// stage writes the metadata files of a snapshot that adds the jobs to a version, and prepares its commit.
func (c *committer) stage(ctx context.Context, v *version, jobs []*job) (a *attempt, err error) {
	now, parent := time.Now(), v.Snapshot(v.HeadID())
	a = &attempt{change: catalog.NewChange(v.Metadata), layout: v.layout.key, snapshot: &catalog.Snapshot{
		ID: 1 + rand.Int64N(math.MaxInt64), ParentID: v.HeadID(), Sequence: v.LastSequence + 1, Millis: now.UnixMilli(), SchemaID: &v.SchemaID,
	}}
	if parent != nil {
		a.snapshot.Millis = max(a.snapshot.Millis, parent.Millis) // another writer's clock may be ahead
	} else if a.snapshot.ParentID != nil {
		return nil, fmt.Errorf("the metadata of the table %s lacks its current snapshot", c.table.name)
	}
	var files []iceberg.DataFile
	for _, j := range jobs {
		files = append(files, j.files...)
	}
	if a.snapshot.RawSummary, err = json.Marshal(summarize(parent, files)); err != nil {
		return nil, err
	}
	a.change.Append(a.snapshot)
	if err = a.record(v, jobs, now); err == nil {
		err = c.writeManifests(ctx, v, a, files)
	}
	if err != nil {
		c.table.discard(a.written...)
		return nil, fmt.Errorf("prepare a commit to the table %s: %w", c.table.name, err)
	}
	return a, nil
}

// record adds the sealed batches to the table's ledger.
func (a *attempt) record(v *version, jobs []*job, now time.Time) error {
	book := ledger.Of(v.Properties)
	for _, j := range jobs {
		if entry := j.entry; j.seal != nil {
			entry.Last, entry.Snapshot = j.seal.Last, a.snapshot.ID
			if err := book.Add(j.seal, entry, now); err != nil {
				return err
			}
		}
	}
	set, remove, err := book.Changes(now)
	a.change.SetProperties(set, remove)
	return err
}

// summarize leaves out a total that the parent does not give.
func summarize(parent *catalog.Snapshot, files []iceberg.DataFile) map[string]string {
	added := map[string]int64{"data-files": int64(len(files)), "delete-files": 0, "position-deletes": 0, "equality-deletes": 0}
	for _, file := range files {
		added["records"] += file.Count()
		added["files-size"] += file.FileSizeBytes()
	}
	summary := map[string]string{"operation": "append", "engine-name": engineName}
	var before map[string]string
	if parent != nil {
		before = parent.Summary()
	}
	for name, count := range added {
		if count > 0 {
			summary["added-"+name] = strconv.FormatInt(count, 10)
		}
		if total, err := strconv.ParseInt(before["total-"+name], 10, 64); err == nil || parent == nil {
			summary["total-"+name] = strconv.FormatInt(total+count, 10)
		}
	}
	return summary
}

func (c *committer) writeManifests(ctx context.Context, v *version, a *attempt, files []iceberg.DataFile) error {
	var inherited []iceberg.ManifestFile
	if parent := v.Snapshot(a.snapshot.ParentID); parent != nil {
		var err error
		if inherited, err = c.readList(ctx, parent.ManifestList); err != nil {
			return err
		}
	}
	added, err := c.writeManifest(ctx, v, a, func(w *iceberg.ManifestWriter) error {
		for _, file := range files {
			if err := w.Add(iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &a.snapshot.ID, nil, nil, file)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var list bytes.Buffer
	manifests := append([]iceberg.ManifestFile{added}, c.merge(ctx, v, a, inherited)...)
	if err := iceberg.WriteManifestList(formatVersion, &list, a.snapshot.ID, a.snapshot.ParentID, &a.snapshot.Sequence, 0, manifests); err != nil {
		return err
	}
	a.snapshot.ManifestList = v.MetadataPath(fmt.Sprintf("snap-%d-%s.avro", a.snapshot.ID, randomName()))
	a.list, a.written = list.Bytes(), append(a.written, a.snapshot.ManifestList)
	return c.table.files.Put(ctx, a.snapshot.ManifestList, a.list)
}

func (c *committer) writeManifest(ctx context.Context, v *version, a *attempt, fill func(*iceberg.ManifestWriter) error) (iceberg.ManifestFile, error) {
	var data bytes.Buffer
	w, err := iceberg.NewManifestWriter(formatVersion, &data, v.layout.spec, v.layout.schema, a.snapshot.ID)
	if err != nil {
		return nil, err
	}
	if err := fill(w); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	location := v.MetadataPath(manifestPrefix + randomName() + ".avro")
	a.written = append(a.written, location)
	if err := c.table.files.Put(ctx, location, data.Bytes()); err != nil {
		return nil, err
	}
	return w.ToManifestFile(location, int64(data.Len()))
}

// readList spares a lone writer from fetching the list that it has just written.
func (c *committer) readList(ctx context.Context, location string) (_ []iceberg.ManifestFile, err error) {
	data := c.lastList
	if location != c.lastLocation {
		if data, err = c.table.files.Read(ctx, location); err != nil {
			return nil, err
		}
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", location, err)
	}
	return manifests, nil
}
