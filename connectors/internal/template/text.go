package template

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Syntax is the kind of text that a template makes.
type Syntax = place

// In Plain text a record's values are written as they are. In XML and JSON they are escaped.
const (
	Plain Syntax = inText
	XML   Syntax = inXML
	JSON  Syntax = inJSON
)

const (
	openBrace = "{{}"
	// gap stands for a placeholder in a sample. A JSON string may hold it, but an escape may not.
	gap = "\x7f"
)

// braced finds what was meant as a placeholder, even with doubled braces, capitals, stray spaces or
// no end, so that a slip is an error and is not sent as text. JSON's own braces never match.
var braced = regexp.MustCompile(`\{\{\}|\{+(?:\s*(?i:field|header)\s*:[^{}\n]*\}?|[A-Za-z_][\w.:-]*\})|\{\{\s*[\w.]+\s*\}\}`)

// ParseText reads a body or a header's value; what names it in errors. A brace that does not
// start a placeholder is text. Errors quote nothing of the fixed text, which may hold a secret.
func ParseText(text, ext, what string, syntax Syntax) (*Template, error) {
	t, where, end := &Template{ext: ext, zone: time.UTC}, syntax, 0
	for _, match := range braced.FindAllStringIndex(text, -1) {
		fixed, found := text[end:match[0]], text[match[0]:match[1]]
		t.pieces, where, end = append(t.pieces, piece{text: fixed}), where.after(fixed), match[1]
		name, closed := strings.CutSuffix(found[1:], "}")
		switch {
		case found == openBrace:
			t.pieces = append(t.pieces, piece{text: "{"})
		case !closed || strings.Contains(name, `"`):
			return nil, fmt.Errorf("the placeholder at character %d has no end; close it with a brace", match[0]+1)
		default:
			if err := t.addPlaceholder(name, match[0]+1, what, where); err != nil {
				return nil, fmt.Errorf("%w, or write %s for a brace that is only text", err, openBrace)
			}
		}
	}
	t.pieces = append(t.pieces, piece{text: text[end:]})
	if syntax == JSON {
		return t, t.checkJSON()
	}
	return t, nil
}

// after returns the place that follows some fixed text. In JSON, quotes enter and leave a string.
func (where place) after(fixed string) place {
	for at := 0; at < len(fixed); at++ {
		switch c := fixed[at]; {
		case where == inJSON && c == '"':
			where = inJSONString
		case where == inJSONString && c == '"':
			where = inJSON
		case where == inJSONString && c == '\\':
			at++
		}
	}
	return where
}

// outline returns the fixed text with a stand-in for each placeholder. Each has its placeholder's
// length, so that positions are those of the source, and its own number, so that names differ.
func (t *Template) outline() (text []byte) {
	for i, p := range t.pieces {
		name, _, hasText := strings.Cut(names[p.kind], ":")
		width := len(name) + len("{}")
		if hasText {
			width += len(":") + len(p.text)
		}
		switch {
		case p.kind == literal:
			text = append(text, p.text...)
		case p.place == inJSON:
			text = fmt.Appendf(text, "%-*s", width, "null")
		default:
			text = fmt.Appendf(text, "%s%*d%s", gap, width-2, i, gap)
		}
	}
	return text
}

// checkJSON proves that each placeholder stands for a whole value, or lies inside a string.
func (t *Template) checkJSON() error {
	outline := jsontext.Value(t.outline())
	err := outline.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf(`it is not valid JSON at character %d; write it as {"id": {field:id}, "text": "Hello {field:name}"}`, fault.ByteOffset+1)
	}
	return err
}

// Fixed returns the stretches of text that the user wrote, of which any may be a secret. Of JSON
// it returns only the values, without their escapes.
func (t *Template) Fixed(syntax Syntax) (stretches []string) {
	if syntax != JSON {
		for _, p := range t.pieces {
			if p.kind == literal {
				stretches = append(stretches, p.text)
			}
		}
		return stretches
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(t.outline()))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		within, count := decoder.StackIndex(decoder.StackDepth())
		if isName := within == '{' && count%2 == 1; !isName && (token.Kind() == '"' || token.Kind() == '0') {
			for i, stretch := range strings.Split(token.String(), gap) {
				if i%2 == 0 {
					stretches = append(stretches, stretch)
				}
			}
		}
	}
	return stretches
}
