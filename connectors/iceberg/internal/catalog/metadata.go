package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Main is the branch that readers see, and the only one that is written.
const Main = "main"

// Metadata is one version of a table. It is never changed.
type Metadata struct {
	FormatVersion int               `json:"format-version"`
	UUID          string            `json:"table-uuid"`
	Location      string            `json:"location"`
	LastSequence  int64             `json:"last-sequence-number"`
	LastColumnID  int               `json:"last-column-id"`
	SchemaID      int               `json:"current-schema-id"`
	SpecID        int               `json:"default-spec-id"`
	Properties    map[string]string `json:"properties"`
	Snapshots     []Snapshot        `json:"snapshots"`
	Refs          map[string]Ref    `json:"refs"`
	CurrentID     *int64            `json:"current-snapshot-id"`
	// Schemas and Specs are parsed only when they are needed.
	Schemas []jsontext.Value `json:"schemas"`
	Specs   []jsontext.Value `json:"partition-specs"`
}

// Snapshot is the table's files at one time.
type Snapshot struct {
	ID           int64          `json:"snapshot-id"`
	ParentID     *int64         `json:"parent-snapshot-id,omitzero"`
	Sequence     int64          `json:"sequence-number"`
	Millis       int64          `json:"timestamp-ms"`
	ManifestList string         `json:"manifest-list"`
	SchemaID     *int           `json:"schema-id,omitzero"`
	RawSummary   jsontext.Value `json:"summary"`
}

// Summary returns what the snapshot's writer said of it, which may be nothing.
func (s *Snapshot) Summary() (summary map[string]string) {
	_ = json.Unmarshal(s.RawSummary, &summary)
	return summary
}

// Ref is a branch or a tag.
type Ref struct {
	SnapshotID     int64  `json:"snapshot-id"`
	MinSnapshots   *int64 `json:"min-snapshots-to-keep"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms"`
	MaxRefAge      *int64 `json:"max-ref-age-ms"`
}

// HeadID returns the id of the main branch's snapshot, or nil if the table is empty.
func (m *Metadata) HeadID() *int64 {
	if ref, ok := m.Refs[Main]; ok {
		return &ref.SnapshotID
	}
	if m.CurrentID == nil || *m.CurrentID == -1 {
		return nil
	}
	return m.CurrentID
}

// Snapshot returns nil if the id is nil, or the table has no such snapshot.
func (m *Metadata) Snapshot(id *int64) *Snapshot {
	for i := len(m.Snapshots) - 1; i >= 0 && id != nil; i-- {
		if m.Snapshots[i].ID == *id {
			return &m.Snapshots[i]
		}
	}
	return nil
}

// DataPath returns the location of a new data file.
func (m *Metadata) DataPath(name string) string { return m.path("write.data.path", "/data", name) }

// MetadataPath returns the location of a new manifest or manifest list.
func (m *Metadata) MetadataPath(name string) string {
	return m.path("write.metadata.path", "/metadata", name)
}

func (m *Metadata) path(property, folder, name string) string {
	return strings.TrimRight(cmp.Or(m.Properties[property], strings.TrimRight(m.Location, "/")+folder), "/") + "/" + name
}

type numbered struct {
	Schema int `json:"schema-id"`
	Spec   int `json:"spec-id"`
}

func numberOf(raw jsontext.Value) (n numbered) {
	if json.Unmarshal(raw, &n) != nil {
		return numbered{-1, -1}
	}
	return n
}

// Schema parses the current schema.
func (m *Metadata) Schema() (*iceberg.Schema, error) {
	for _, raw := range m.Schemas {
		if numberOf(raw).Schema == m.SchemaID {
			schema := new(iceberg.Schema)
			return schema, schema.UnmarshalJSON(raw)
		}
	}
	return nil, fmt.Errorf("the metadata lacks schema %d", m.SchemaID)
}

// NextSchemaID returns an id that no schema has.
func (m *Metadata) NextSchemaID() (id int) {
	for _, raw := range m.Schemas {
		id = max(id, numberOf(raw).Schema+1)
	}
	return id
}

// Spec parses the partition spec of new files.
func (m *Metadata) Spec() (spec iceberg.PartitionSpec, err error) {
	for _, raw := range m.Specs {
		if numberOf(raw).Spec == m.SpecID {
			err = spec.UnmarshalJSON(raw)
			return spec, err
		}
	}
	return spec, fmt.Errorf("the metadata lacks partition spec %d", m.SpecID)
}
