package transform

import "github.com/holdfast-sink/holdfast/internal/rawjson"

var jsonNull = []byte("null")

// textOf returns a string's text, and any other value's JSON.
func textOf(value []byte) []byte {
	if rawjson.IsString(value) {
		value, _ = rawjson.Unquote(value, new([]byte)) // the decoder has validated it
	}
	return value
}

// appendComma separates what comes next from the member or element before it.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
