package cli

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// inert escapes whatever a terminal could act on or hide, and invalid UTF-8.
func inert(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// letterBytes shows plain text as it is, and quotes whatever could be mistaken
// for something else. A limit of 0 is none.
func letterBytes(data []byte, limit int) string {
	if data == nil {
		return "(null)"
	}
	more := ""
	if limit > 0 && len(data) > limit {
		for back := 1; back < utf8.UTFMax && !utf8.RuneStart(data[limit]); back++ {
			limit--
		}
		data, more = data[:limit], fmt.Sprintf(" … and %d more bytes; see --full", len(data)-limit)
	}
	text := string(data)
	if text == "" || text == "(null)" || text[0] == '"' || text != strings.TrimSpace(text) || text != inert(text) {
		text = strconv.Quote(text)
	}
	return text + more
}

// printInertJSON also escapes what JSON allows raw and terminals act on, such
// as C1 controls and changes of writing direction.
func printInertJSON(out io.Writer, value any) error {
	var plain, escaped bytes.Buffer
	if err := printJSON(&plain, value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	_, err := escaped.WriteTo(out)
	return err
}

func letterTime(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.UTC().Format(time.RFC3339)
}

func countOfLetters(count int64) string {
	if count == 1 {
		return "1 letter"
	}
	return fmt.Sprintf("%d letters", count)
}
