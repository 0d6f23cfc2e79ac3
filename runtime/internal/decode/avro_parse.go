package decode

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/twmb/avro"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

func (c *avroCompiler) parse(text string) (*avroType, error) {
	if c.verbatim {
		json, err := compact(new(rawjson.Scanner), []byte(text))
		if err != nil {
			return nil, err
		}
		text = string(quoteDefaults(json))
	}
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	dropReaderAttributes(tree)
	cleaned, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	schema, err := c.parsed.Parse(string(cleaned), avro.WithLaxNames(nil))
	if err != nil {
		// Some producers list a reference and also spell it out.
		var alone error
		if schema, alone = avro.Parse(string(cleaned), avro.WithLaxNames(nil)); alone != nil {
			return nil, err
		}
	}
	return c.compile(schema.Root(), "")
}

// dropReaderAttributes removes what has no bearing on the bytes written.
// Registries accept defaults of the wrong type, which a strict parser does not.
func dropReaderAttributes(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, branch := range tree {
			dropReaderAttributes(branch)
		}
	case map[string]any:
		delete(tree, "default")
		delete(tree, "aliases")
		delete(tree, "order")
		if tree["logicalType"] == "decimal" && !isValidDecimal(tree) {
			delete(tree, "logicalType") // as the specification asks
		}
		for _, child := range tree {
			dropReaderAttributes(child)
		}
	}
}

func isValidDecimal(attributes map[string]any) bool {
	precision, _ := attributes["precision"].(float64)
	scale, _ := attributes["scale"].(float64)
	if size, fixed := attributes["size"].(float64); fixed && precision > (8*size-1)*math.Log10(2) {
		return false
	}
	return precision > 0 && scale >= 0 && scale <= precision
}
