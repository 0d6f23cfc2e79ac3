package options

import (
	"encoding/json"
	"strconv"
)

// Coerce makes Decode's checks from a description alone, and returns a new
// tree with the defaults filled in and each value in its proper JSON type. A
// size becomes a number of bytes, and a duration text in seconds, as "0.5s".
func Coerce(tree map[string]any, opts []Option) (map[string]any, []Problem) {
	var check checker
	typed, _ := check.coerce(tree, Option{Kind: Object, Fields: opts}, nil).(map[string]any)
	return typed, check.problems
}

func (c *checker) coerce(node any, opt Option, path []string) any {
	switch {
	case opt.Scalar():
		value, _ := c.scalar(node, opt, path)
		return scalarJSON(value, opt.Kind)
	case opt.Kind == List:
		list := []any{}
		c.elements(node, opt, path, func(item any, path []string) {
			list = append(list, c.coerce(item, opt.Element(), path))
		})
		return list
	case opt.Kind == Map:
		entries, _ := c.mapping(node, opt, path)
		typed := make(map[string]any, len(entries))
		for _, key := range sortedKeys(entries) {
			typed[key] = c.coerce(entries[key], opt.Element(), child(path, key))
		}
		return typed
	case opt.Kind == Object:
		typed := map[string]any{}
		if entries, ok := c.mapping(node, opt, path); ok {
			c.fields(entries, opt.Fields, path, func(index int, node any) {
				field := opt.Fields[index]
				field.Secret = field.Secret || opt.Secret
				typed[field.Name] = c.coerce(node, field, child(path, field.Name))
			})
		}
		return typed
	}
	return node
}

func scalarJSON(value any, kind Kind) any {
	switch value := value.(type) {
	case int64:
		if kind == Duration {
			return seconds(value)
		}
		return json.Number(strconv.FormatInt(value, 10))
	case float64:
		return json.Number(strconv.FormatFloat(value, 'g', -1, 64))
	}
	return value
}
