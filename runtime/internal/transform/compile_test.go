package transform

import (
	"fmt"
	"strings"
	"testing"
)

func TestProblems(t *testing.T) {
	for steps, want := range map[string]string{
		`renam: {a: b}`:                 `0.renam: there is no transform "renam"; did you mean rename?`,
		`filter: x`:                     `0.filter: there is no transform "filter"; use keep_if or drop_if`,
		`when: tombstone`:               `0: this step names no transform`,
		`{hoist: a, extract: a}`:        `0: this step names extract and hoist`,
		`[hoist: a, {hoist: a, in: k}]`: `1.in: must be one of key, value`,
		`{hoist: a, wen: tombstone}`:    `0.wen: unknown key; did you mean "when"?`,
		`{hoist: a, when: null}`:        `0.when: needs a condition`,
		`{hoist: a, unless: {}}`:        `0.unless: needs a condition`,
		`{hoist: a, in: key}`:           `0.hoist: the key is raw bytes; decode it by setting key.format`,
		`{drop_headers: a, in: key}`:    `0.in: unknown key`,
		`hoist: ""`:                     `0.hoist: is required`,
		`rename: null`:                  `0.rename: is empty`,
		`rename: {a: x, b: x}`:          `0.rename.b: a gets this name too`,
		`rename: {a: b.c}`:              `0.rename.a: a renamed field stays in its object`,
		`keep_fields: []`:               `0.keep_fields: is empty`,
		`drop_fields: [a, b..c]`:        `0.drop_fields.1: the field path "b..c" has an empty name`,
		`insert: {a: 1, a.b: 2}`:        `0.insert.a.b: lies inside a`,
		`insert_metadata: {a: ofset}`:   `0.insert_metadata.a: must be one of topic,`,
		`mask: null`:                    `0.mask: is empty`,
		`mask: {a: null}`:               `0.mask.a: has no value`,
		`cast: {a: int}`:                `0.cast.a: must be one of int8,`,
		`cast: [a]`:                     `0.cast: must be a mapping`,
		`value_to_key: [a.id, b.id]`:    `0.value_to_key: the key would have two fields named "id"`,
		`move_to_headers: {a..b: h}`:    `0.move_to_headers.a..b: the field path`,
		`copy_to_headers: {a: ""}`:      `0.copy_to_headers.a: a header needs a name`,

		`[{extract: a, in: key}, value_to_key: [a]]`:          `0.extract: the key is raw bytes`,
		`convert_timestamp: null`:                             `0.convert_timestamp.to: is required`,
		`convert_timestamp: {to: string}`:                     `0.convert_timestamp.format: is required with to: string`,
		`convert_timestamp: {to: date, format: yyyy-MM-ddT}`:  `0.convert_timestamp.format: T is not a letter`,
		`convert_timestamp: {to: date, format: 2006-01-02}`:   `0.convert_timestamp.format: has no part of a date`,
		`convert_timestamp: {to: date, input_format: "y'T"}`:  `0.convert_timestamp.input_format: has a quote that is not closed`,
		`route_by_regex: {pattern: 'a)|(b', replacement: x}`:  `0.route_by_regex.pattern: error parsing regexp`,
		`route_by_regex: {pattern: '(a)', replacement: $2}`:   `0.route_by_regex.replacement: the pattern has no group $2`,
		`route_by_regex: {pattern: '(a)', replacement: $a}`:   `0.route_by_regex.replacement: has a stray $`,
		`route_by_regex: {pattern: 'a', replacement: '{b}'}`:  `0.route_by_regex.replacement: the pattern has no group {b}`,
		`route_by_time: {topic: '{topic}-{time}'}`:            `0.route_by_time.topic: {time} is not a placeholder`,
		`unwrap_debezium: {add_fields: [table, "lsn:table"]}`: `0.unwrap_debezium.add_fields.1: needs a name of its own`,
		`route_by_time: {time_zone: Local}`:                   `0.route_by_time.time_zone: Local may differ`,
		`set_timestamp: {time_zone: Berlin}`:                  `0.set_timestamp.time_zone: "Berlin" is not a time zone`,
		`set_timestamp: {format: "%Y-%m-%d"}`:                 `0.set_timestamp.format: is in the manner of strftime`,
		`set_timestamp: {format: "MMM d HH:mm"}`:              `0.set_timestamp.format: has no year`,

		`keep_if: null`:                     `0.keep_if: needs a condition`,
		`keep_if: ""`:                       `0.keep_if: is empty; write an expression`,
		`keep_if: vale.a > 1`:               `0.keep_if: unknown name vale (line 1, column 1`,
		`keep_if: topic == 1`:               `0.keep_if: invalid operation`,
		`keep_if: offset + 1`:               `0.keep_if: expected bool`,
		`keep_if: key.id == 1`:              `0.keep_if: the key is raw bytes`,
		`drop_if: {expr: "value.a >"}`:      `0.drop_if.expr: unexpected token EOF`,
		`drop_if: {topic_matches: "(?!a)"}`: `0.drop_if.topic_matches: error parsing regexp`,
	} {
		chain, problems := Compile(stepsOf(parseYAML(t, steps)), Input{ValueJSON: true})
		if chain != nil || len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("%s\n got %q\nwant %s", steps, problems, want)
		}
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, problems := Compile(stepsOf(parseYAML(t, `[nope: 1, insert_headers: {a: b}, rename: {a: b}, cast: x]`)), Input{})
	var at []string
	for _, problem := range problems {
		at = append(at, problem.Path[0])
	}
	if fmt.Sprint(at) != "[0 2 3 3]" {
		t.Errorf("got %q", problems)
	}
}
