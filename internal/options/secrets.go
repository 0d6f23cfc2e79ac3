package options

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

var mask = connectors.Secret("").String()

// urlPassword matches up to the last @ before the path, as net/url does.
var urlPassword = lazyPattern(`(://[^/:\s]*:)([^/\s]+)@`)

func maskURL(text string) string { return urlPassword().ReplaceAllString(text, "${1}"+mask+"@") }

// Mask returns a copy of tree with its secrets and the passwords in its URLs
// masked. Keys that opts lacks are masked too, as each may be a misspelt secret.
func Mask(tree any, opts []Option) any {
	return rewrite(tree, Option{Kind: Object, Fields: opts}, true, func(node any, secret bool) any {
		if secret {
			return mask
		}
		if text, ok := node.(string); ok {
			return maskURL(text)
		}
		return node
	})
}

// Secrets returns the secret values in tree and the passwords in its URLs,
// longest first, so that replacing them in order leaves no part of any.
func Secrets(tree any, opts []Option) []string {
	var found []string
	rewrite(tree, Option{Kind: Object, Fields: opts}, false, func(node any, secret bool) any {
		text, _ := Text(node)
		if secret && text != "" {
			found = append(found, text)
		}
		for _, match := range urlPassword().FindAllStringSubmatch(text, -1) {
			found = append(found, match[2])
			if plain, err := url.PathUnescape(match[2]); err == nil {
				found = append(found, plain)
			}
		}
		return node
	})
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(found)
}

// rewrite copies node, passing each scalar through change.
func rewrite(node any, opt Option, distrustUnknown bool, change func(node any, secret bool) any) any {
	unknown := Option{Kind: Any, Secret: opt.Secret || distrustUnknown}
	switch node := node.(type) {
	case nil:
		return nil
	case []any:
		element := unknown
		if opt.Kind == List || opt.Kind == Any {
			element = opt.Element()
		}
		copied := make([]any, len(node))
		for i, item := range node {
			copied[i] = rewrite(item, element, distrustUnknown, change)
		}
		return copied
	case map[string]any:
		copied := make(map[string]any, len(node))
		for key, value := range node {
			field, known := Find(opt.Fields, key)
			switch {
			case opt.Kind == Map || opt.Kind == Any:
				field = opt.Element()
			case !known:
				field = unknown
			}
			field.Secret = field.Secret || opt.Secret
			copied[key] = rewrite(value, field, distrustUnknown, change)
		}
		return copied
	}
	switch opt.Kind {
	case List, Map:
		return change(node, opt.Element().Secret)
	case Object:
		return change(node, unknown.Secret)
	}
	return change(node, opt.Secret)
}
