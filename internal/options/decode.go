package options

import (
	"reflect"
	"slices"
	"strings"
)

// Decode reads tree into what the pointer into points at, and returns every
// problem found. A setting with a problem is left zero; the rest are set.
//
// A struct's Validate is called only if its own settings had no problem. Its
// error may join several, and one that reads "key: message" is put at that key.
func Decode(tree any, into any) []Problem {
	var check checker
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		check.report(nil, "settings can only be read into a pointer, not %T", into)
		return check.problems
	}
	opt, err := describeType(target.Type().Elem(), nil)
	if err != nil {
		check.report(nil, "%v", err)
		return check.problems
	}
	check.decode(tree, opt, target.Elem(), nil)
	return check.problems
}

func (c *checker) decode(node any, opt Option, target reflect.Value, path []string) {
	if hook, ok := hookFor(target.Type()); ok {
		if value, err := hook.decode(node); err != nil {
			c.reportError(err, Keys(node), path)
		} else {
			target.Set(reflect.ValueOf(value))
		}
		return
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		c.decode(node, opt, target.Elem(), path)
	case reflect.Interface:
		if node != nil {
			target.Set(reflect.ValueOf(node))
		}
	case reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), 0, 0))
		c.elements(node, opt, path, func(item any, path []string) {
			element := reflect.New(target.Type().Elem()).Elem()
			c.decode(item, opt.Element(), element, path)
			target.Set(reflect.Append(target, element))
		})
	case reflect.Map:
		entries, _ := c.mapping(node, opt, path)
		target.Set(reflect.MakeMapWithSize(target.Type(), len(entries)))
		for _, key := range sortedKeys(entries) {
			element := reflect.New(target.Type().Elem()).Elem()
			c.decode(entries[key], opt.Element(), element, child(path, key))
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), element)
		}
	case reflect.Struct:
		c.decodeStruct(node, opt, target, path)
	default:
		c.decodeScalar(node, opt, target, path)
	}
}

func (c *checker) decodeScalar(node any, opt Option, target reflect.Value, path []string) {
	value, ok := c.scalar(node, opt, path)
	if !ok {
		return
	}
	switch value := value.(type) {
	case int64:
		if least, most := integerRange(target.Type()); value < least || value > most {
			c.report(path, "must be from %d to %d (got %d)", least, most, value)
			return
		}
	case float64:
		if target.OverflowFloat(value) {
			c.report(path, "%v", errTooLarge)
			return
		}
	}
	target.Set(reflect.ValueOf(value).Convert(target.Type()))
}

func (c *checker) decodeStruct(node any, opt Option, target reflect.Value, path []string) {
	before := len(c.problems)
	entries, ok := c.mapping(node, opt, path)
	if !ok {
		return
	}
	fields := settingFields(target.Type())
	c.fields(entries, opt.Fields, path, func(index int, node any) {
		field := opt.Fields[index]
		c.decode(node, field, target.FieldByIndex(fields[index].Index), child(path, field.Name))
	})
	if len(c.problems) == before {
		c.validate(target, Names(opt.Fields), path)
	}
}

// validate also visits embedded structs, because the parent's Validate hides theirs.
func (c *checker) validate(target reflect.Value, keys, path []string) {
	for field, value := range target.Fields() {
		if inlined(field) {
			c.validate(value, keys, path)
		}
	}
	if !target.CanInterface() {
		return
	}
	if validator, ok := target.Addr().Interface().(interface{ Validate() error }); ok {
		c.reportError(validator.Validate(), keys, path)
	}
}

var indexBrackets = strings.NewReplacer("[", ".", "]", "")

func (c *checker) reportError(err error, keys, path []string) {
	if err == nil {
		return
	}
	if parts := joinedErrors(err); parts != nil {
		for _, part := range parts {
			c.reportError(part, keys, path)
		}
		return
	}
	message := err.Error()
	if key, rest, ok := strings.Cut(message, ": "); ok && !strings.Contains(key, " ") {
		if steps := strings.Split(indexBrackets.Replace(key), "."); slices.Contains(keys, steps[0]) {
			path, message = slices.Concat(path, steps), rest
		}
	}
	if !slices.ContainsFunc(c.problems, func(p Problem) bool { return p.Message == message && slices.Equal(p.Path, path) }) {
		c.report(path, "%s", message)
	}
}

// joinedErrors returns the parts of an errors.Join. An Errorf with several %w
// is left whole, because splitting it would lose its own words.
func joinedErrors(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return nil
	}
	var lines []string
	for _, part := range joined.Unwrap() {
		lines = append(lines, part.Error())
	}
	if strings.Join(lines, "\n") != err.Error() {
		return nil
	}
	return joined.Unwrap()
}

// Keys returns the sorted keys of node, if it is a mapping.
func Keys(node any) []string {
	entries, _ := node.(map[string]any)
	return sortedKeys(entries)
}
