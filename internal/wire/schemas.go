package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
)

// SchemaID is a hash of a schema's content, so every worker packs a record into the same bytes. 0
// is no schema.
type SchemaID uint64

// MaxSchemas is how many distinct schemas one connector may meet.
const MaxSchemas = 100_000

// maxKnownPointers bounds the cache that spares hashing a schema per record.
const maxKnownPointers = 4096

// Schemas is one connector's schemas, by id. The zero value is ready, and it
// is safe for concurrent use.
type Schemas struct {
	mu        sync.RWMutex
	byID      map[SchemaID]*connectors.Schema
	byPointer map[*connectors.Schema]SchemaID
}

// Register returns a schema's id, and remembers the schema.
func (s *Schemas) Register(schema *connectors.Schema) (SchemaID, error) {
	if schema == nil {
		return 0, nil
	}
	s.mu.RLock()
	id, known := s.byPointer[schema]
	s.mu.RUnlock()
	if known {
		return id, nil
	}
	encoded, err := json.Marshal(schema)
	if err != nil {
		return 0, fmt.Errorf("encode a schema: %w", err)
	}
	sum := sha256.Sum256(encoded)
	id = SchemaID(le.Uint64(sum[:]) | 1)
	if err := s.Put(id, schema); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPointer == nil || len(s.byPointer) >= maxKnownPointers {
		s.byPointer = make(map[*connectors.Schema]SchemaID)
	}
	s.byPointer[schema] = id
	return id, nil
}

// Put remembers a schema under an id that Register gave, here or elsewhere.
func (s *Schemas) Put(id SchemaID, schema *connectors.Schema) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[id] != nil {
		return nil
	}
	if len(s.byID) >= MaxSchemas {
		return fmt.Errorf("the records have more than %d distinct schemas; restart the connector, or read them as json", MaxSchemas)
	}
	if s.byID == nil {
		s.byID = make(map[SchemaID]*connectors.Schema)
	}
	s.byID[id] = schema
	return nil
}

// Len returns how many schemas there are. It never falls.
func (s *Schemas) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byID)
}

// Lookup returns the schema with that id, or nil.
func (s *Schemas) Lookup(id SchemaID) *connectors.Schema {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}
