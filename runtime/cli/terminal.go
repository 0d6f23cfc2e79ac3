package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// terminalText escapes whatever a terminal would act on and not show, line
// ends and changes of direction included. Records and sinks choose such text.
func terminalText(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// printTerminalJSON also escapes the controls that JSON allows as they are.
func printTerminalJSON(out io.Writer, value any) error {
	var plain, shown strings.Builder
	if err := printJSON(&plain, value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, shown.String())
	return err
}

// printTerminalLine prints one line, whatever its arguments hold.
func printTerminalLine(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, terminalText(fmt.Sprintf(format, args...)))
}

func roundSeconds(seconds float64) string {
	exact := time.Duration(seconds * float64(time.Second))
	if exact < 10*time.Second {
		return exact.Round(100 * time.Millisecond).String()
	}
	return exact.Round(time.Second).String()
}
