package admin

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const (
	maxFlatKeys  = 2000
	maxFlatKey   = 500
	hiddenSecret = "[hidden]" // Connect's word
)

type validation struct {
	Name       string           `json:"name"`
	ErrorCount int              `json:"error_count"`
	Groups     []string         `json:"groups"`
	Configs    []validatedEntry `json:"configs"`
}

type validatedEntry struct {
	Definition definition     `json:"definition"`
	Value      validatedValue `json:"value"`
}

type validatedValue struct {
	Name              string   `json:"name"`
	Value             *string  `json:"value"`
	RecommendedValues []string `json:"recommended_values"`
	Errors            []string `json:"errors"`
	Visible           bool     `json:"visible"`
}

// validateConfig checks a flat config, such as GET /connectors/{name}/config gives, and applies nothing.
func (a *api) validateConfig(r *http.Request) (answer, error) {
	class := r.PathValue("class")
	flat, err := readFlatConfig(r)
	if err != nil {
		return answer{}, err
	}
	if named := flat["connector.class"]; named != "" && named != class {
		return answer{}, refuse(http.StatusBadRequest, "connector.class must be the plugin in the path, %.200q", class)
	}
	described, err := a.describeClass(r.Context(), class, http.StatusBadRequest)
	if err != nil {
		return answer{}, err
	}
	flat["connector.class"] = class
	problems, err := a.checkFlat(r.Context(), flat, described)
	if err != nil {
		return answer{}, err
	}
	return ok(validationOf(class, definitionsOf(connectorOption(described.Options)), flat, problems))
}

// readFlatConfig also takes numbers and booleans, as Connect does.
func readFlatConfig(r *http.Request) (map[string]string, error) {
	var body map[string]json.RawMessage
	if err := readJSON(r, &body); err != nil {
		return nil, err
	} else if len(body) > maxFlatKeys {
		return nil, refuse(http.StatusBadRequest, "a config may have up to %d keys", maxFlatKeys)
	}
	flat := map[string]string{}
	for key, raw := range body {
		var text string
		switch {
		case len(key) > maxFlatKey:
			return nil, refuse(http.StatusBadRequest, "a key may have up to %d bytes", maxFlatKey)
		case bytes.ContainsAny(raw[:1], "{["):
			return nil, refuse(http.StatusBadRequest, "the value of %q must be a string; join nested keys with dots", key)
		case json.Unmarshal(raw, &text) != nil:
			text = string(raw)
		}
		flat[key] = text
	}
	return flat, nil
}

func validationOf(class string, definitions []definition, flat map[string]string, problems map[string][]string) validation {
	// A problem at any other key gets a definition too, since AKHQ fails on an entry that has none.
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		if !slices.ContainsFunc(definitions, func(d definition) bool { return d.Name == key }) {
			definitions = append(definitions, define(key, options.Option{}, len(definitions)+1))
		}
	}
	v := validation{Name: class}
	for _, d := range definitions {
		value := validatedValue{
			Name: d.Name, Value: d.DefaultValue, Visible: true,
			RecommendedValues: append([]string{}, d.option.Enum...), Errors: append([]string{}, problems[d.Name]...),
		}
		switch given := flat[d.Name]; {
		case given == "":
		case d.Type == "PASSWORD" || !d.option.Scalar() && !d.option.Element().Scalar():
			value.Value = new(hiddenSecret) // what is not described may be a misspelt secret
		default:
			value.Value = new(maskURLs(given))
		}
		if !slices.Contains(v.Groups, d.Group) {
			v.Groups = append(v.Groups, d.Group)
		}
		v.ErrorCount += len(value.Errors)
		v.Configs = append(v.Configs, validatedEntry{d, value})
	}
	return v
}

// isUnknowable holds for a value that stands for another: a reference, or a secret that was masked.
func isUnknowable(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, masked) || text == hiddenSecret
}
