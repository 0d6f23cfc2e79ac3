package options

const (
	referencePattern = `\$\{.+\}`
	durationPattern  = `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+)$`
	sizePattern      = `^[0-9]+(\.[0-9]+)? ?([bB]|[kKmMgGtT]([iI]|[iI]?[bB]))?$`
)

// JSONSchema returns a draft-07 schema of an object with these settings, for
// editors. Any scalar may also be a ${...} reference. It has no "$schema" key,
// so it can be nested in another.
func JSONSchema(opts []Option) map[string]any {
	return schemaOf(Option{Kind: Object, Fields: opts})
}

func schemaOf(opt Option) map[string]any {
	schema := formsOf(opt)
	if opt.Doc != "" {
		schema["description"] = opt.Doc
	}
	if opt.Default != "" && !opt.Secret {
		schema["default"] = opt.Default
		if opt.Kind != Duration && opt.Kind != Size {
			schema["default"] = new(checker).coerce(defaultOf(opt), opt, nil)
		}
	}
	return schema
}

func formsOf(opt Option) map[string]any {
	reference := map[string]any{"type": "string", "pattern": referencePattern}
	switch {
	case opt.Kind == Object:
		return objectSchema(opt)
	case opt.Kind == Map:
		return map[string]any{"type": []any{"object", "null"}, "additionalProperties": schemaOf(opt.Element())}
	case opt.Kind == List:
		element := opt.Element()
		list := map[string]any{"type": []any{"array", "null"}, "items": schemaOf(element)}
		if opt.Required {
			list["type"], list["minItems"] = "array", 1
		}
		if element.Scalar() || element.Kind == Any {
			return anyOf(list, schemaOf(element))
		}
		return list
	case len(opt.OneOf) > 0:
		var forms []any
		for _, form := range opt.OneOf {
			forms = append(forms, schemaOf(form))
		}
		return anyOf(forms...)
	case len(opt.Enum) > 0:
		var values []any
		for _, value := range opt.Enum {
			values = append(values, value)
			if literal := Literal(value); literal != value {
				values = append(values, literal)
			}
		}
		return anyOf(map[string]any{"enum": values}, reference)
	case opt.Kind == String:
		return map[string]any{"type": []any{"string", "number", "boolean"}}
	case opt.Kind == Bool:
		return anyOf(map[string]any{"type": "boolean"}, reference)
	case opt.Kind == Int:
		return anyOf(numberSchema("integer", opt), reference)
	case opt.Kind == Float:
		return anyOf(numberSchema("number", opt), reference)
	case opt.Kind == Duration:
		return anyOf(map[string]any{"type": "string", "pattern": durationPattern}, map[string]any{"const": 0}, reference)
	case opt.Kind == Size:
		return anyOf(map[string]any{"type": "string", "pattern": sizePattern}, numberSchema("integer", opt), reference)
	}
	return map[string]any{}
}

func anyOf(forms ...any) map[string]any { return map[string]any{"anyOf": forms} }

func objectSchema(opt Option) map[string]any {
	properties := map[string]any{}
	var required []any
	for _, field := range opt.Fields {
		properties[field.Name] = schemaOf(field)
		if field.Required && field.Default == "" {
			required = append(required, field.Name)
		}
	}
	schema := map[string]any{"type": []any{"object", "null"}, "properties": properties, "additionalProperties": false}
	if required != nil {
		schema["type"], schema["required"] = "object", required
	}
	return schema
}

func numberSchema(jsonType string, opt Option) map[string]any {
	schema := map[string]any{"type": jsonType}
	for keyword, bound := range map[string]string{"minimum": opt.Min, "maximum": opt.Max} {
		if value, err := parse(opt.Kind, bound); err == nil {
			schema[keyword] = scalarJSON(value, opt.Kind)
		}
	}
	return schema
}
