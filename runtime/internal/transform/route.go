package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// maxCachedTopics bounds the routed names that a runner remembers.
const maxCachedTopics = 4096

// routeKey is the cache key for one topic in one route_by_regex step.
type routeKey struct {
	pattern *regexp.Regexp
	topic   string
}

func remember[K comparable](cache *map[K]string, key K, topic string) {
	if *cache == nil || len(*cache) >= maxCachedTopics {
		*cache = make(map[K]string)
	}
	(*cache)[key] = topic
}

// topicNamed interns a topic's name, so that a record does not allocate one.
func (r *Runner) topicNamed(name []byte) string {
	topic, known := r.topics[string(name)]
	if !known {
		if topic = string(name); len(topic) <= wire.MaxTopicLen {
			remember(&r.topics, topic, topic)
		}
	}
	return topic
}

func route(rec *connectors.Record, topic string) error {
	if topic == "" || len(topic) > wire.MaxTopicLen {
		return fmt.Errorf("the new topic for %q has %d bytes; change the step so that it has 1 to %d", rec.Topic, len(topic), wire.MaxTopicLen)
	}
	rec.Topic = topic
	return nil
}

// wholePattern compiles a pattern that must match all of a topic's name.
func (b *builder) wholePattern(pattern, at string) *regexp.Regexp {
	// The pattern is first compiled alone, so that a stray parenthesis cannot escape the anchors.
	compiled, err := regexp.Compile(pattern)
	if err == nil {
		if strings.LastIndex(pattern, `\Q`) > strings.LastIndex(pattern, `\E`) {
			pattern += `\E`
		}
		compiled, err = regexp.Compile(`\A(?:` + pattern + `)\z`)
	}
	if err != nil {
		b.fail(fmt.Errorf("%w; the syntax is RE2, which has no look-around or back-references", err), at)
	}
	return compiled
}

type routeByRegexSpec struct {
	RouteByRegex struct {
		Pattern     string `yaml:"pattern" required:"true" doc:"Must match the whole topic; other topics stay as they are."`
		Replacement string `yaml:"replacement" required:"true" doc:"The new topic. $1, {1} and {name} stand for the pattern's groups; a backslash makes the next character literal."`
	} `yaml:"route_by_regex" doc:"Renames the topics that match a regular expression."`
	Guard
}

func (s routeByRegexSpec) build(b *builder) action {
	pattern := b.wholePattern(s.RouteByRegex.Pattern, "pattern")
	if pattern == nil {
		return nil
	}
	template, err := expansion(s.RouteByRegex.Replacement, pattern)
	b.fail(err, "replacement")
	return func(r *Runner, rec *connectors.Record) error {
		topic, known := r.routes[routeKey{pattern, rec.Topic}]
		if !known {
			topic = pattern.ReplaceAllString(rec.Topic, template)
			remember(&r.routes, routeKey{pattern, rec.Topic}, topic)
		}
		return route(rec, topic)
	}
}

var replacementToken = regexp.MustCompile(`(?s)\\.|\$?\{\w+\}|\$\d+|.`)

// expansion turns a replacement into regexp's own template. There $1_x is a
// group named 1_x, and an unknown group is silently empty.
func expansion(replacement string, pattern *regexp.Regexp) (string, error) {
	var template strings.Builder
	for _, token := range replacementToken.FindAllString(replacement, -1) {
		switch {
		case token == "$" || token == `\`:
			return "", errors.New(`has a stray $ or backslash; write $1 or {name} for a group, and \$ or \\ for the character`)
		case token[0] == '\\':
			template.WriteString(strings.ReplaceAll(token[1:], "$", "$$"))
		case token[0] == '$' || token[0] == '{' && len(token) > 1:
			name, rest := strings.Trim(token, "${}"), ""
			group, err := strconv.Atoi(name)
			if err != nil {
				group = pattern.SubexpIndex(name)
			}
			// As in Java, $10 with fewer than ten groups is $1 and a zero.
			for ; isDigit(token[len(token)-1]) && group > max(pattern.NumSubexp(), 9); group /= 10 {
				rest = strconv.Itoa(group%10) + rest
			}
			if group < 0 || group > pattern.NumSubexp() {
				return "", fmt.Errorf("the pattern has no group %s; put that part of it in parentheses", token)
			}
			fmt.Fprintf(&template, "${%d}%s", group, rest)
		default:
			template.WriteString(token)
		}
	}
	return template.String(), nil
}

type routeByTimeSpec struct {
	RouteByTime struct {
		Topic    string `yaml:"topic" default:"{topic}-{timestamp}" doc:"The new topic, with the placeholders {topic} and {timestamp}."`
		Format   string `yaml:"format" default:"yyyyMMdd" doc:"The Java date pattern of {timestamp}."`
		TimeZone string `yaml:"time_zone" default:"UTC" doc:"The IANA name of the zone that {timestamp} is written in."`
	} `yaml:"route_by_time" doc:"Puts the record's timestamp into its topic."`
	Guard
}

var (
	topicToken     = regexp.MustCompile(`(?s)\$?\{\w*\}|[^{$]+|.`)
	errNoTimestamp = errors.New("the record has no timestamp; skip such records with when: timestamp != nil")
)

func (s routeByTimeSpec) build(b *builder) action {
	format, zone := b.datePattern(s.RouteByTime.Format, "format"), b.zone(s.RouteByTime.TimeZone)
	parts := topicToken.FindAllString(s.RouteByTime.Topic, -1)
	if len(parts) == 0 {
		b.fail(errors.New("is empty; write it as in '{topic}-{timestamp}'"), "topic")
	}
	for i, part := range parts {
		if strings.Contains(part, "{") {
			if parts[i] = strings.TrimPrefix(part, "$"); parts[i] != "{topic}" && parts[i] != "{timestamp}" {
				b.fail(fmt.Errorf("%s is not a placeholder; use {topic} and {timestamp}", part), "topic")
			}
		}
	}
	return func(r *Runner, rec *connectors.Record) error {
		if rec.Timestamp.IsZero() {
			return errNoTimestamp
		}
		dst := r.buf
		for _, part := range parts {
			switch part {
			case "{topic}":
				dst = append(dst, rec.Topic...)
			case "{timestamp}":
				dst = format.append(dst, rec.Timestamp.In(zone))
			default:
				dst = append(dst, part...)
			}
		}
		return route(rec, r.topicNamed(r.claim(dst)))
	}
}
