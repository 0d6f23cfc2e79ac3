package options

import (
	"encoding/json"
	"reflect"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Tree turns a struct, or a pointer to one, back into a tree, with Secret
// values and the passwords in URLs masked. Settings that are unset and have no
// default are left out. A map[string]any has no types to go by: pass it through
// Mask with its own description.
func Tree(value any) map[string]any {
	tree, _ := encode(reflect.ValueOf(value)).(map[string]any)
	return tree
}

func encode(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	if hook, ok := hookFor(value.Type()); ok {
		return hook.encode(value.Interface())
	}
	switch typed := value.Interface().(type) {
	case connectors.Secret:
		return mask
	case connectors.ByteSize:
		return typed.String()
	case time.Duration:
		return FormatDuration(typed)
	case json.Number:
		return typed
	}
	switch {
	case value.CanInt():
		return json.Number(strconv.FormatInt(value.Int(), 10))
	case value.CanUint():
		return json.Number(strconv.FormatUint(value.Uint(), 10))
	case value.CanFloat():
		return Literal(strconv.FormatFloat(value.Float(), 'g', -1, value.Type().Bits()))
	}
	switch value.Kind() {
	case reflect.String:
		return maskURL(value.String())
	case reflect.Bool:
		return value.Bool()
	case reflect.Pointer, reflect.Interface:
		return encode(value.Elem())
	case reflect.Slice:
		list := make([]any, value.Len())
		for i := range list {
			list[i] = encode(value.Index(i))
		}
		return list
	case reflect.Map:
		entries := make(map[string]any, value.Len())
		for key, item := range value.Seq2() {
			entries[key.String()] = encode(item)
		}
		return entries
	case reflect.Struct:
		return encodeStruct(value, false)
	}
	return nil
}

func encodeStruct(value reflect.Value, sparse bool) map[string]any {
	entries := map[string]any{}
	for _, field := range settingFields(value.Type()) {
		item := value.FieldByIndex(field.Index)
		meaningfulZero := field.Tag.Get("default") != "" || field.Tag.Get("required") == "true" || item.Kind() == reflect.Struct
		switch inner := reflect.Indirect(item); {
		case item.IsZero() && (sparse || !meaningfulZero):
		case inner.Kind() == reflect.Struct && (isSparse(field) || sparse && item.Kind() == reflect.Struct):
			entries[keyOf(field)] = encodeStruct(inner, true)
		default:
			entries[keyOf(field)] = encode(item)
		}
	}
	return entries
}
