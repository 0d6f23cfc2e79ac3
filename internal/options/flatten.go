package options

import "iter"

// Flatten yields every setting with its dotted key, in which [] stands for
// each item of a list and * for each key of a map.
func Flatten(opts []Option) iter.Seq2[string, Option] {
	return func(yield func(string, Option) bool) { flatten("", opts, yield) }
}

func flatten(prefix string, opts []Option, yield func(string, Option) bool) bool {
	for _, opt := range opts {
		key := prefix + opt.Name
		if !yield(key, opt) {
			return false
		}
		for ; opt.Items != nil; opt = *opt.Items {
			if opt.Kind == List {
				key += "[]"
			} else {
				key += ".*"
			}
		}
		if !flatten(key+".", opt.Fields, yield) {
			return false
		}
	}
	return true
}

// TypeName names the setting's type for a reader.
func (o Option) TypeName() string {
	switch {
	case (o.Kind == List || o.Kind == Map) && o.Element().Kind != Any:
		return string(o.Kind) + " of " + o.Element().TypeName()
	case o.Secret:
		return "secret"
	}
	return string(o.Kind)
}
