package connectimport

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/timezone"
)

var utcNames = []string{"UTC", "Etc/UTC", "GMT", "Z", "+00:00"}

var wholeHours = regexp.MustCompile(`^(?:UTC|GMT)?([+-]\d\d?)(?::?00)?$`)

// zone returns the IANA name of one of Java's zones, or "" if the key is unset or blocks.
func (c *converter) zone(key, option string) string {
	if !c.has(key) {
		c.read[key] = true
		return ""
	}
	if c.accept(key, utcNames...) {
		return "UTC"
	}
	name := c.text(key)
	if offset := wholeHours.FindStringSubmatch(name); offset != nil {
		// These names have the opposite sign.
		hours, _ := strconv.Atoi(offset[1])
		name = fmt.Sprintf("Etc/GMT%+d", -hours)
	}
	if _, err := timezone.Load(name); err != nil && !hasReference(name) {
		c.block(key, "is not an IANA name, such as Europe/Berlin; set "+option)
		return ""
	}
	return name
}

func (c *converter) convertTimeZone(key string) {
	if zone := c.zone(key, "time_zone"); zone != "UTC" {
		c.sink.set("time_zone", zone)
	}
}

// setTimestamp gives each record the time of an expression. That goes by way of the key, so the sink must not need it.
func (c *converter) setTimestamp(expression string) {
	c.addStep(tree{"set": expression, "in": "key"})
	c.addStep(tree{"set_timestamp": tree{}, "in": "key"})
	c.keyReplaced = true
}

var (
	dateToken  = regexp.MustCompile(`'[^']*'|[yY]+|M+|d+|H+|m+|(?s:.)`)
	dateFields = map[string]string{"YYYY": "{year}", "yyyy": "{year}", "MM": "{month}", "dd": "{day}", "HH": "{hour}", "mm": "{minute}"}
	dateLetter = regexp.MustCompile(`^[A-Za-z]|[{}]`)
)

// timeTemplate turns one of Java's date patterns into a name template.
func timeTemplate(pattern string) (template string, ok bool) {
	for _, token := range dateToken.FindAllString(pattern, -1) {
		if dateFields[token] == "" && dateLetter.MatchString(token) {
			return "", false
		}
		template += cmp.Or(dateFields[token], strings.Trim(token, "'"))
	}
	return template, template != ""
}
