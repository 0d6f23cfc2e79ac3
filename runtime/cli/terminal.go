package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// terminalText escapes the characters that a terminal would interpret and not show, such as
// newlines, escape sequences and bidirectional overrides. Text from records and sinks may hold any
// of them.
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

// printTerminalJSON prints JSON, and also escapes the non-printing characters that JSON allows
// unescaped.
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

// terminalError makes an error safe for a terminal, as it may quote a record or a sink.
func terminalError(err error) error {
	switch {
	case err == nil:
		return nil
	case err.Error() == context.Canceled.Error():
		return errors.New("interrupted")
	}
	return errors.New(terminalText(err.Error()))
}

func roundSeconds(seconds float64) string {
	exact := time.Duration(seconds * float64(time.Second))
	if exact < 10*time.Second {
		return exact.Round(100 * time.Millisecond).String()
	}
	return exact.Round(time.Second).String()
}
