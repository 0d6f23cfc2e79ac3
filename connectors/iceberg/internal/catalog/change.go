package catalog

import "github.com/apache/iceberg-go"

// Change is what one commit does. Each method also adds the requirements that make it safe.
type Change struct {
	base                  *Metadata
	requirements, updates []object
}

// NewChange starts a change that fails unless the table still has base's schema and partition spec.
func NewChange(base *Metadata) *Change {
	return &Change{base: base, requirements: []object{
		{"type": "assert-table-uuid", "uuid": base.UUID},
		{"type": "assert-current-schema-id", "current-schema-id": base.SchemaID},
		{"type": "assert-default-spec-id", "default-spec-id": base.SpecID},
	}}
}

// Append makes a snapshot the head of the main branch, provided that its parent
// still is. With no parent, the branch must not exist.
func (c *Change) Append(snapshot *Snapshot) {
	c.requirements = append(c.requirements, object{"type": "assert-ref-snapshot-id", "ref": Main, "snapshot-id": snapshot.ParentID})
	// The update replaces the whole ref, so it repeats the branch's retention.
	ref, move := c.base.Refs[Main], object{"action": "set-snapshot-ref", "ref-name": Main, "type": "branch", "snapshot-id": snapshot.ID}
	for key, value := range map[string]*int64{"min-snapshots-to-keep": ref.MinSnapshots, "max-snapshot-age-ms": ref.MaxSnapshotAge, "max-ref-age-ms": ref.MaxRefAge} {
		if value != nil {
			move[key] = *value
		}
	}
	c.updates = append(c.updates, object{"action": "add-snapshot", "snapshot": snapshot}, move)
}

// SetProperties sets some properties and removes others. No requirement can guard a property.
func (c *Change) SetProperties(set map[string]string, remove []string) {
	if len(set) > 0 {
		c.updates = append(c.updates, object{"action": "set-properties", "updates": set})
	}
	if len(remove) > 0 {
		c.updates = append(c.updates, object{"action": "remove-properties", "removals": remove})
	}
}

// SetSchema makes a new schema the current one.
func (c *Change) SetSchema(schema *iceberg.Schema) {
	const lastAdded = -1
	c.requirements = append(c.requirements, object{"type": "assert-last-assigned-field-id", "last-assigned-field-id": c.base.LastColumnID})
	c.updates = append(c.updates,
		object{"action": "add-schema", "schema": schema, "last-column-id": max(c.base.LastColumnID, schema.HighestFieldID())},
		object{"action": "set-current-schema", "schema-id": lastAdded})
}
