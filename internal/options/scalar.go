package options

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The patterns are compiled on first use, as every plugin links this package.
var (
	wholeNumber = lazyPattern(`^[+-]?(0|[1-9](_?[0-9])*)$`)
	realNumber  = lazyPattern(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$`)
	jsonNumber  = lazyPattern(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)
	leadingDays = lazyPattern(`^([0-9]+(?:\.[0-9]+)?)d(.*)$`)
	sizeParts   = lazyPattern(`^([0-9]{1,30}(?:\.[0-9]{1,30})?) ?([A-Za-z]*)$`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Literal returns the tree's form of unquoted text: a bool or a number if JSON
// spells one that way, and otherwise the text.
func Literal(text string) any {
	switch {
	case text == "true" || text == "false":
		return text == "true"
	case jsonNumber().MatchString(text):
		return json.Number(text)
	}
	return text
}

// Text returns a scalar as it was typed.
func Text(node any) (string, bool) {
	switch node := node.(type) {
	case string:
		return node, true
	case json.Number:
		return string(node), true
	case bool:
		return strconv.FormatBool(node), true
	case float64:
		return strconv.FormatFloat(node, 'f', -1, 64), true
	case int, int32, int64, uint64:
		return fmt.Sprint(node), true
	}
	return "", false
}

// Keyword returns the known word that text is in some letter case, or else
// text. Words that differ only in case must be typed exactly.
func Keyword(text string, known []string) string {
	matches := slices.DeleteFunc(slices.Clone(known), func(word string) bool { return !strings.EqualFold(word, text) })
	if len(matches) != 1 {
		return text
	}
	return matches[0]
}

// SplitList splits text at commas, dropping the spaces around each part and
// the parts that are empty.
func SplitList(text string) []string {
	var parts []string
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// parse gives a string, a bool, a float64, or an int64 for the other kinds. Its
// errors are worded to follow the setting's name, and do not quote the text.
func parse(kind Kind, text string) (any, error) {
	if kind == String {
		return text, nil
	}
	text = strings.TrimSpace(text)
	switch kind {
	case Bool:
		return parseBool(text)
	case Int:
		return parseInt(text)
	case Float:
		return parseFloat(text)
	case Duration:
		return parseDuration(text)
	default:
		return parseSize(text)
	}
}

var errTooLarge = errors.New("is too large")

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseInt(text string) (int64, error) {
	// A leading zero is refused, since YAML's versions disagree on its meaning.
	if !wholeNumber().MatchString(text) {
		return 0, errors.New("must be a whole number in decimal, with no leading zero")
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return 0, errTooLarge
	}
	return value, nil
}

func parseFloat(text string) (float64, error) {
	if !realNumber().MatchString(text) {
		return 0, errors.New("must be a number")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errTooLarge
	}
	return value, nil
}

func parseDuration(text string) (int64, error) {
	malformed := errors.New("must be a duration such as 500ms, 30s, 5m, 1h30m or 7d")
	if text != "0" && realNumber().MatchString(text) {
		return 0, errors.New("needs a unit: ms, s, m, h or d")
	}
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("must not be negative")
	}
	var days time.Duration
	if parts := leadingDays().FindStringSubmatch(text); parts != nil {
		hours, err := time.ParseDuration(parts[1] + "h")
		if err != nil || hours > math.MaxInt64/24 {
			return 0, errTooLarge
		}
		if days, text = hours*24, parts[2]; text == "" {
			return int64(days), nil
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 {
		return 0, malformed
	}
	if rest > math.MaxInt64-days {
		return 0, errTooLarge
	}
	return int64(days + rest), nil
}

// A bare K, M or G is missing on purpose: Java reads it as 1024 and Kubernetes
// as 1000.
var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

func parseSize(text string) (int64, error) {
	parts := sizeParts().FindStringSubmatch(text)
	if parts == nil || sizeUnits[strings.ToLower(parts[2])] == 0 {
		return 0, errors.New("must be a size such as 4096, 64KiB, 4MB or 1GiB")
	}
	unit := sizeUnits[strings.ToLower(parts[2])]
	count, _ := new(big.Rat).SetString(parts[1])
	if unit == 1 && !count.IsInt() {
		return 0, errors.New("must be a whole number of bytes")
	}
	count.Mul(count, new(big.Rat).SetInt64(unit))
	bytes := new(big.Int).Quo(count.Num(), count.Denom())
	if !bytes.IsInt64() {
		return 0, errTooLarge
	}
	return bytes.Int64(), nil
}

// FormatDuration writes a duration as people do: 1h, not 1h0m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// seconds writes nanoseconds in the form that is easiest to read in any
// language: "90s", "0.5s".
func seconds(nanos int64) string {
	text := fmt.Sprintf("%d.%09d", nanos/1e9, nanos%1e9)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".") + "s"
}
