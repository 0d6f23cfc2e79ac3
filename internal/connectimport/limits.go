package connectimport

import (
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// fitLimits moves each number that is out of its setting's range to the nearer
// end, so that the config loads.
func (c *converter) fitLimits() {
	c.fit(c.kafka, options.MustDescribe[config.Kafka]())
	c.fit(c.connector, options.MustDescribe[config.Connector]())

	var retry config.Retry
	given, _ := c.connector.get("delivery.retry").(tree)
	if options.Decode(given.plain(), &retry) != nil || retry.Initial <= retry.Max {
		return
	}
	if given["initial"] == nil {
		given["initial"] = retry.Max
	} else {
		given["max"] = retry.Initial
	}
	if longest := "errors.retry.delay.max.ms"; c.has(longest) && given["max"] == retry.Initial {
		c.note(longest, "raised to the first delay between attempts")
	}
}

func (c *converter) fit(section tree, opts []options.Option) {
	for _, opt := range opts {
		switch value := section[opt.Name].(type) {
		case tree:
			c.fit(value, opt.Fields)
		case keyedNumber:
			_, problems := options.Coerce(map[string]any{opt.Name: plain(value)}, []options.Option{opt})
			if len(problems) == 0 {
				continue
			}
			bound := opt.Min
			if strings.Contains(problems[0].Message, "at most") {
				bound = opt.Max
			}
			section[opt.Name] = options.Literal(bound)
			c.note(value.key, "changed to "+bound+", the limit of "+opt.Name)
		}
	}
}

// plain turns the converter's own types into those of an options tree.
func plain(value any) any {
	switch value := value.(type) {
	case keyedNumber:
		return plain(value.value)
	case time.Duration:
		return options.FormatDuration(value)
	}
	return value
}

func (t tree) plain() map[string]any {
	entries := map[string]any{}
	for key, value := range t {
		entries[key] = plain(value)
	}
	return entries
}
