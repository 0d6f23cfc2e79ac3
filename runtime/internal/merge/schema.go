package merge

import (
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

const maxCachedSchemas = 1024

var (
	// ofText makes the sinks write joined text without quotes.
	ofText = &connectors.Schema{Type: connectors.TypeString}
	// ofTombstones stands in for a group with no value to take a schema from. Parquet would stop at a result with none.
	ofTombstones = &connectors.Schema{Type: connectors.TypeAny, Optional: true}
)

type schemaPair [2]*connectors.Schema

// schemaCache spares working out the same schemas for each group.
type schemaCache struct {
	unions  map[schemaPair]*connectors.Schema
	results map[schemaPair]schemaPair // by the sources' key and value
}

func cached[V any](cache *map[schemaPair]V, key schemaPair, compute func() V) V {
	value, known := (*cache)[key]
	if !known {
		if *cache == nil || len(*cache) >= maxCachedSchemas {
			*cache = map[schemaPair]V{}
		}
		value = compute()
		(*cache)[key] = value
	}
	return value
}

// common returns a schema that one side of every record fits, or nil if one of them has none.
func (c *schemaCache) common(records []connectors.Record, side func(*connectors.Record) ([]byte, *connectors.Schema)) (all *connectors.Schema) {
	for i := range records {
		data, schema := side(&records[i])
		switch {
		case data == nil && schema == nil:
		case schema == nil:
			return nil
		case all == nil || all == schema:
			all = schema
		default:
			all = cached(&c.unions, schemaPair{all, schema}, func() *connectors.Schema { return expression.Union(all, schema) })
		}
	}
	return all
}

// setSchemas gives the result a schema if its sources' values have them.
func (s *strategy) setSchemas(merged *connectors.Record, records []connectors.Record) (err error) {
	var result schemaPair
	value := s.schemas.common(records, func(r *connectors.Record) ([]byte, *connectors.Schema) { return r.Value, r.ValueSchema })
	if value == nil && s.values.Typed && !slices.ContainsFunc(records, func(r connectors.Record) bool { return r.Value != nil }) {
		value = ofTombstones
	}
	if value != nil {
		key := s.schemas.common(records, func(r *connectors.Record) ([]byte, *connectors.Schema) { return r.Key, r.KeySchema })
		result = cached(&s.schemas.results, schemaPair{key, value}, func() schemaPair { return s.schemasFor(key, value) })
	}
	if s.key != nil {
		merged.KeySchema = result[0]
		if merged.Key, err = s.fitted(merged.Key, merged.KeySchema); err != nil {
			return fmt.Errorf("the key does not fit its schema: %w", err)
		}
	}
	if merged.ValueSchema = result[1]; s.form == "join" && merged.ValueJSON {
		merged.ValueSchema = ofText
	} else if merged.Value == nil {
		merged.ValueSchema = nil
	}
	if merged.Value, err = s.fitted(merged.Value, merged.ValueSchema); err != nil {
		return fmt.Errorf("the value does not fit its schema: %w", err)
	}
	return nil
}

// fitted rounds floats and pads decimals as their schema says.
func (s *strategy) fitted(json []byte, schema *connectors.Schema) ([]byte, error) {
	if json == nil || schema == nil {
		return json, nil
	}
	return s.claim(transform.AppendFitted(s.buf, json, schema))
}

func (r *Rule) schemasFor(key, value *connectors.Schema) (result schemaPair) {
	if r.key != nil {
		result[0] = r.key.Schema(key, value)
	}
	switch r.form {
	case "list":
		element := *value
		element.Optional = true // for a tombstone
		result[1] = &connectors.Schema{Type: connectors.TypeArray, Items: &element}
	case "join":
	case "deep_merge":
		result[1] = value
	default:
		result[1] = r.value.Schema(key, value)
	}
	return result
}
