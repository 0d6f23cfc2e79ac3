package parquet

import (
	"reflect"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

var repetitionOffset, definitionOffset = levelOffset("repetitionLevel"), levelOffset("definitionLevel")

func levelOffset(name string) uintptr {
	field, ok := reflect.TypeFor[parquet.Value]().FieldByName(name)
	if !ok || field.Type.Kind() != reflect.Uint8 {
		panic("parquet.Value has no byte named " + name)
	}
	return field.Offset
}

// setLevels changes a value in place. The library's Level copies it in and out, which takes longer than
// reading it from JSON did. A level fits a byte, since columns.MaxDepth bounds the nesting.
func setLevels(value *parquet.Value, repetition, defined int) {
	*(*byte)(unsafe.Add(unsafe.Pointer(value), repetitionOffset)) = byte(repetition)
	*(*byte)(unsafe.Add(unsafe.Pointer(value), definitionOffset)) = byte(defined)
}
