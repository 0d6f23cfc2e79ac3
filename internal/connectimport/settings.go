package connectimport

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
)

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func (c *converter) note(key, reason string) {
	c.read[key] = true
	if note := (Note{Key: key, Reason: reason}); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

// block adds a step that validate and run refuse, with the reason. That ends in what to do.
func (c *converter) block(key, reason string) {
	c.read[key] = true
	if note := (Note{key, reason, true}); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
		c.steps = append(c.steps, tree{"not_imported": printable(key) + ": " + reason})
	}
}

// only blocks a setting unless it is unset or has one of values.
func (c *converter) only(key, reason string, values ...string) {
	if !c.accept(key, append(values, "")...) {
		c.block(key, reason)
	}
}

func (c *converter) addStep(step tree) { c.steps = append(c.steps, step) }

// hasStep says whether any step so far is one of these transforms.
func (c *converter) hasStep(transforms ...string) bool {
	return slices.ContainsFunc(c.steps, func(step any) bool {
		return slices.ContainsFunc(transforms, func(name string) bool { return step.(tree)[name] != nil })
	})
}

// keysUnder returns the settings that start with prefix, in order.
func (c *converter) keysUnder(prefix string) []string {
	return slices.DeleteFunc(sortedKeys(c.settings), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// textOr gives Connect's default for a setting that is absent. An empty one stays empty.
func (c *converter) textOr(key, fallback string) string {
	if _, given := c.settings[key]; !given {
		return fallback
	}
	return c.text(key)
}

// whole returns a setting whose number decides the conversion, so it cannot be a reference.
func (c *converter) whole(key string, fallback int64) int64 {
	switch number := c.number(key).(type) {
	case keyedNumber:
		return number.value.(int64)
	case string:
		c.fail(key, "comes from a config provider; write the number itself")
	}
	return fallback
}

func (c *converter) setBatchSize(key string, fallback int) {
	c.connector.set("aggregation.max_records", fallback)
	c.connector.set("aggregation.max_records", c.number(key))
}

func (c *converter) fail(key, format string, args ...any) {
	c.problems = append(c.problems, fmt.Errorf("%s: %s", printable(key), fmt.Sprintf(format, args...)))
}

// peek returns a value, trimmed as Connect trims it, and leaves it unread.
func (c *converter) peek(key string) string { return strings.TrimSpace(c.settings[key]) }

func (c *converter) has(key string) bool { return c.peek(key) != "" }

// first returns the first of keys that is set, or keys[0] if none is.
func (c *converter) first(keys ...string) string {
	return keys[max(slices.IndexFunc(keys, c.has), 0)]
}

func (c *converter) text(key string) string {
	c.read[key] = true
	return c.resolveProviders(key, c.peek(key))
}

func (c *converter) required(key string) string {
	if !c.has(key) {
		c.fail(key, "is missing, and the connector cannot work without it")
	}
	return c.text(key)
}

func (c *converter) list(key string) []string { return options.SplitList(c.text(key)) }

// accept says whether a setting has one of values, and if so marks it as read.
func (c *converter) accept(key string, values ...string) bool {
	same := slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, c.peek(key)) })
	c.read[key] = c.read[key] || same
	return same
}

// choice returns one of allowed, in lower case: the first if the key is unset.
func (c *converter) choice(key string, allowed ...string) string {
	value := strings.ToLower(c.text(key))
	if slices.Contains(allowed, value) {
		return value
	}
	if value != "" {
		c.fail(key, "must be one of %s", strings.Join(allowed, ", "))
	}
	return allowed[0]
}

func (c *converter) flag(key string) bool { return c.choice(key, "false", "true") == "true" }

// number returns a keyedNumber, a ${...} reference, or nil if the key is unset.
func (c *converter) number(key string) any {
	text := c.text(key)
	if text == "" {
		return nil
	}
	if hasReference(text) {
		return text
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		c.fail(key, "must be a whole number")
		return nil
	}
	return keyedNumber{key, number}
}

// keyedNumber remembers Connect's key, for the note if fitLimits changes the number.
type keyedNumber struct {
	key   string
	value any
}

func (c *converter) millis(key string) any { return c.duration(key, time.Millisecond, "ms") }

func (c *converter) duration(key string, unit time.Duration, suffix string) any {
	switch number := c.number(key).(type) {
	case keyedNumber:
		count := max(min(number.value.(int64), int64(math.MaxInt64/unit)), 0)
		return keyedNumber{key, time.Duration(count) * unit}
	case string:
		return number + suffix
	}
	return nil
}

// pairs reads a list of name:value.
func (c *converter) pairs(key string, items []string) (pairs [][2]string) {
	for _, item := range items {
		name, value, ok := strings.Cut(item, ":")
		if ok {
			pairs = append(pairs, [2]string{strings.TrimSpace(name), strings.TrimSpace(value)})
		} else if strings.TrimSpace(item) != "" {
			c.fail(key, "each item must be two parts with a colon between them")
		}
	}
	return pairs
}
