package options

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

var (
	durationType = reflect.TypeFor[time.Duration]()
	sizeType     = reflect.TypeFor[connectors.ByteSize]()
	secretType   = reflect.TypeFor[connectors.Secret]()
)

// Describe lists the settings of a struct, or of a pointer to one. It fails on
// a tag or a type that Decode could not honour.
func Describe(t reflect.Type) ([]Option, error) {
	if t == nil {
		return nil, errors.New("settings must be a struct")
	}
	opt, err := describeType(t, nil)
	if err != nil {
		return nil, err
	}
	if opt.Kind != Object {
		return nil, fmt.Errorf("settings must be a struct, not %s", t)
	}
	return opt.Fields, nil
}

// MustDescribe is [Describe] for a type of Holdfast's own, whose tags are known to be right.
func MustDescribe[T any]() []Option {
	opts, err := Describe(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return opts
}

func describeType(t reflect.Type, within []reflect.Type) (Option, error) {
	if slices.Contains(within, t) {
		return Option{}, fmt.Errorf("%s holds itself; use map[string]any for the inner level", t)
	}
	if hook, ok := hookFor(t); ok {
		return hook.option, nil
	}
	switch t {
	case durationType:
		return Option{Kind: Duration}, nil
	case sizeType:
		return Option{Kind: Size}, nil
	case secretType:
		return Option{Kind: String, Secret: true}, nil
	}
	within = append(slices.Clip(within), t)
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint():
		return Option{Kind: Int}, nil
	case zero.CanFloat():
		return Option{Kind: Float}, nil
	case t.Kind() == reflect.String:
		return Option{Kind: String}, nil
	case t.Kind() == reflect.Bool:
		return Option{Kind: Bool}, nil
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return Option{Kind: Any}, nil
	case t.Kind() == reflect.Pointer:
		opt, err := describeType(t.Elem(), within)
		opt.Optional = opt.Kind == Object
		return opt, err
	case t.Kind() == reflect.Slice:
		items, err := describeType(t.Elem(), within)
		return Option{Kind: List, Items: &items}, err
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		items, err := describeType(t.Elem(), within)
		return Option{Kind: Map, Items: &items}, err
	case t.Kind() == reflect.Struct:
		fields, err := describeFields(t, within)
		return Option{Kind: Object, Fields: fields}, err
	}
	return Option{}, fmt.Errorf("%s cannot be a setting", t)
}

func describeFields(t reflect.Type, within []reflect.Type) ([]Option, error) {
	var opts []Option
	for _, field := range settingFields(t) {
		opt, err := describeField(field, within)
		if _, taken := Find(opts, opt.Name); err == nil && taken {
			err = fmt.Errorf("another field has the key %q", opt.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", field.Name, t, err)
		}
		opts = append(opts, opt)
	}
	return opts, nil
}

func describeField(field reflect.StructField, within []reflect.Type) (Option, error) {
	name := keyOf(field)
	if name == "" && field.Anonymous {
		return Option{}, errors.New("embed a struct by value, or give it a yaml tag")
	}
	if name == "" {
		return Option{}, errors.New(`it needs a yaml:"name" tag`)
	}
	opt, err := describeType(field.Type, within)
	if err != nil {
		return Option{}, err
	}
	opt.Name, opt.Doc, opt.Default = name, field.Tag.Get("doc"), field.Tag.Get("default")
	if required, ok := field.Tag.Lookup("required"); ok {
		if opt.Required, err = strconv.ParseBool(required); err != nil {
			return Option{}, errors.New("its required tag must be true or false")
		}
	}
	if isSparse(field) {
		dropDefaults(opt.Fields)
	}
	// On a list or a map, the limits are those of each element.
	limited := &opt
	if opt.Items != nil {
		items := *opt.Items
		opt.Items, limited = &items, &items
	}
	if err := readLimits(limited, field.Tag); err != nil {
		return Option{}, err
	}
	if opt.Default != "" {
		var check checker
		if check.coerce(defaultOf(opt), opt, nil); len(check.problems) > 0 {
			return Option{}, fmt.Errorf("its default %s", check.problems[0].Message)
		}
	}
	return opt, nil
}

// isSparse marks a section that holds only what was typed, to be laid over another of its type.
func isSparse(field reflect.StructField) bool { return field.Tag.Get("sparse") == "true" }

// dropDefaults leaves an optional section's, as that is given whole or not at all.
func dropDefaults(opts []Option) {
	for i := range opts {
		if opts[i].Default = ""; !opts[i].Optional {
			dropDefaults(opts[i].Fields)
		}
	}
}

func readLimits(opt *Option, tag reflect.StructTag) error {
	if enum := tag.Get("enum"); enum != "" {
		if !opt.Scalar() {
			return fmt.Errorf("an enum tag does not apply to the kind %s", opt.Kind)
		}
		opt.Enum, opt.Open = SplitList(enum), tag.Get("open") == "true"
	}
	opt.Min, opt.Max = tag.Get("min"), tag.Get("max")
	for _, bound := range []string{opt.Min, opt.Max} {
		if bound == "" {
			continue
		}
		if !slices.Contains([]Kind{Int, Float, Duration, Size}, opt.Kind) {
			return fmt.Errorf("min and max tags do not apply to the kind %s", opt.Kind)
		}
		if _, err := parse(opt.Kind, bound); err != nil {
			return fmt.Errorf("its bound %q %w", bound, err)
		}
	}
	return nil
}

// settingFields lists a struct's settings, with those of embedded structs.
func settingFields(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for field := range t.Fields() {
		switch {
		case keyOf(field) == "-":
		case inlined(field):
			for _, inner := range settingFields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields = append(fields, inner)
			}
		case field.IsExported():
			fields = append(fields, field)
		}
	}
	return fields
}

func inlined(field reflect.StructField) bool {
	return field.Anonymous && field.Type.Kind() == reflect.Struct && keyOf(field) == ""
}

func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return name
}

// integerRange returns what fits both the integer type t and an int64.
func integerRange(t reflect.Type) (least, most int64) {
	if reflect.Zero(t).CanUint() {
		return 0, math.MaxInt64 >> max(63-t.Bits(), 0)
	}
	most = math.MaxInt64 >> (64 - t.Bits())
	return -most - 1, most
}
