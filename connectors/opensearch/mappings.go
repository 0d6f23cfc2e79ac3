package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/holdfast-sink/holdfast/connectors"
)

type object = map[string]any

// createMappings gives each of the indexes the mapping of its schema, unless it has one.
func (s *sink) createMappings(ctx context.Context, schemas map[string]*connectors.Schema) error {
	for index, schema := range schemas {
		if _, done := s.mapped.Load(index); done {
			continue
		}
		if err := s.client.createMapping(ctx, "/"+url.PathEscape(index), mappingOf(schema)); err != nil {
			return fmt.Errorf("create_mappings, for index %s: %w", index, err)
		}
		s.mapped.Store(index, true)
	}
	return nil
}

// createMapping makes a missing index without the mapping, so that a template's own is seen and kept.
func (c *client) createMapping(ctx context.Context, path string, mapping object) error {
	var indexes map[string]struct{ Mappings object } // several, behind an alias
	err := c.call(ctx, http.MethodGet, path+"/_mapping", nil, &indexes)
	if isFailure(err, "index_not_found_exception") {
		if err = c.call(ctx, http.MethodPut, path, nil, new(object)); err == nil || isFailure(err, "resource_already_exists_exception") {
			err = c.call(ctx, http.MethodGet, path+"/_mapping", nil, &indexes)
		}
	}
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if len(index.Mappings) > 0 {
			return nil
		}
	}
	body, err := json.Marshal(mapping)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPut, path+"/_mapping", body, new(object))
}

func isFailure(err error, kind string) bool {
	reported, ok := errors.AsType[*failure](err)
	return ok && reported.Type == kind
}

var fieldTypes = map[connectors.Type]string{
	connectors.TypeBool: "boolean", connectors.TypeBytes: "binary",
	connectors.TypeInt8: "byte", connectors.TypeInt16: "short", connectors.TypeInt32: "integer", connectors.TypeInt64: "long",
	connectors.TypeFloat32: "float", connectors.TypeFloat64: "double", connectors.TypeDecimal: "double",
	connectors.TypeDate: "date", connectors.TypeTimestamp: "date", connectors.TypeLocalTimestamp: "date",
}

// mappingOf returns nil for a map or an any, whose fields are left to dynamic mapping.
func mappingOf(schema *connectors.Schema) object {
	if schema == nil {
		return nil
	}
	switch schema.Name {
	case "org.apache.kafka.connect.data.Date", "org.apache.kafka.connect.data.Time", "org.apache.kafka.connect.data.Timestamp":
		if schema.Type == connectors.TypeInt32 || schema.Type == connectors.TypeInt64 {
			return object{"type": "date"} // a count from the transform base_types
		}
	}
	switch schema.Type {
	case connectors.TypeMap, connectors.TypeAny:
		return nil
	case connectors.TypeArray:
		return mappingOf(schema.Items)
	case connectors.TypeString, connectors.TypeUUID, connectors.TypeTime:
		return object{"type": "text", "fields": object{"keyword": object{"type": "keyword", "ignore_above": 256}}}
	case connectors.TypeStruct:
		properties := object{}
		for _, field := range schema.Fields {
			if mapping := mappingOf(field.Schema); mapping != nil {
				properties[field.Name] = mapping
			}
		}
		return object{"properties": properties}
	}
	return object{"type": fieldTypes[schema.Type]}
}
