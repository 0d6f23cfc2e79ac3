package template

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	// maxPathText leaves room in a 255-byte file name for the offsets, the
	// batch's id and an extension.
	maxPathText = 120
	digestBytes = 8

	// A record's own text never renders as these, since @ is always escaped.
	nullText  = "@null"
	emptyText = "@empty"
)

// appendTopic spares a name, which is rendered for every record, a copy of its topic.
func (p *piece) appendTopic(dst []byte, topic string) ([]byte, error) {
	switch p.place {
	case inName:
		return append(dst, topic...), nil
	case inLowerCaseName:
		return appendLower(dst, topic), nil
	default:
		return p.appendText(dst, []byte(topic))
	}
}

func appendLower(dst []byte, text string) []byte {
	for _, char := range text {
		dst = utf8.AppendRune(dst, unicode.ToLower(char))
	}
	return dst
}

// appendText writes text that comes from a record; nil is null or absent.
func (p *piece) appendText(dst, text []byte) ([]byte, error) {
	switch {
	case p.place == inPath && text == nil:
		return append(dst, nullText...), nil
	case p.place == inPath && len(text) == 0:
		return append(dst, emptyText...), nil
	case text == nil:
		return dst, errNone
	case p.place == inURLPath && (len(text) == 0 || string(text) == "." || string(text) == ".."):
		// Servers resolve these even when they are percent-encoded.
		return dst, errors.New(`the record's is empty, "." or "..", which would address another resource; put the placeholder in the query`)
	case p.place.isName() && p.kind == Field && len(text) == 0:
		return dst, errors.New("it is empty")
	case p.place >= inXML && !utf8.Valid(text):
		return dst, errors.New("the record's is not UTF-8 text")
	}
	return p.appendEscaped(dst, text), nil
}

func (p *piece) appendEscaped(dst, text []byte) []byte {
	switch p.place {
	case inPath:
		return appendSegment(dst, text)
	case inURLPath, inURLQuery:
		for _, c := range text {
			dst = appendByte(dst, c)
		}
		return dst
	case inLowerCaseName:
		return appendLower(dst, string(text))
	case inXML:
		return append(dst, xmlEscaper.Replace(string(text))...)
	case inJSON:
		return rawjson.AppendString(dst, string(text))
	case inJSONString:
		quoted := rawjson.AppendString(nil, string(text))
		return append(dst, quoted[1:len(quoted)-1]...)
	}
	return append(dst, text...)
}

// xmlEscaper includes the white space that a parser would change. Unlike encoding/xml, it does not
// replace a character that XML forbids, so the receiver refuses such a value and none is altered.
var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;", "\t", "&#9;", "\n", "&#10;", "\r", "&#13;")

// appendSegment escapes text for a file's name, and cuts it if it is long.
func appendSegment(dst, text []byte) []byte {
	const keptWhenCut = maxPathText - 1 - 2*digestBytes
	start := len(dst)
	cut := start
	for at := 0; at < len(text); {
		char, size := utf8.DecodeRune(text[at:])
		switch {
		case at == 0 && char == '.':
			dst = append(dst, "%2E"...)
		case size > 1 && (unicode.IsLetter(char) || unicode.IsDigit(char)):
			dst = append(dst, text[at:at+size]...)
		default:
			for _, c := range text[at : at+size] {
				dst = appendByte(dst, c)
			}
		}
		at += size
		if length := len(dst) - start; length <= keptWhenCut {
			cut = len(dst)
		} else if length > maxPathText {
			digest := sha256.Sum256(text)
			return hex.AppendEncode(append(dst[:cut], '~'), digest[:digestBytes])
		}
	}
	return dst
}

func appendByte(dst []byte, c byte) []byte {
	if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' {
		return append(dst, c)
	}
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&15])
}
