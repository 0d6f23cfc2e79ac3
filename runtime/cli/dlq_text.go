package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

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
	if text == "" || text == "(null)" || text[0] == '"' || text != strings.TrimSpace(text) || !utf8.Valid(data) || text != terminalText(text) {
		text = strconv.Quote(text)
	}
	return text + more
}

func letterTime(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.UTC().Format(time.RFC3339)
}
