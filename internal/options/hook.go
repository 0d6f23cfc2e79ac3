package options

import (
	"reflect"
	"sync"
)

type hook struct {
	option Option
	decode func(tree any) (any, error)
	encode func(value any) any
}

var hooks sync.Map // reflect.Type to hook

// Register gives T its own written form: option describes it, decode reads it
// from a tree and encode turns it back into one. Call it from init. It takes
// functions, not methods, so that a public type need not export them.
func Register[T any](option Option, decode func(tree any) (T, error), encode func(T) any) {
	hooks.Store(reflect.TypeFor[T](), hook{
		option: option,
		decode: func(tree any) (any, error) { return decode(tree) },
		encode: func(value any) any { return encode(value.(T)) },
	})
}

func hookFor(t reflect.Type) (hook, bool) {
	found, ok := hooks.Load(t)
	if !ok {
		return hook{}, false
	}
	return found.(hook), true
}
