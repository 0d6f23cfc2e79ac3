package connectimport

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// What a folder's time is taken from.
const wallClock, recordClock = "wallclock", "record"

// partitionFolder also returns the clock of a folder that follows time.
func (c *converter) partitionFolder() (folder, clock string) {
	const key, byPartition, byDay = "partitioner.class", "partition={partition}", "year={year}/month={month}/day={day}"
	switch simpleName(c.text(key)) {
	case "", "DefaultPartitioner":
		return byPartition, ""
	case "FieldPartitioner":
		return cmp.Or(c.fieldFolder(), byPartition), ""
	case "DailyPartitioner":
		return byDay, c.convertExtractor()
	case "HourlyPartitioner":
		return byDay + "/hour={hour}", c.convertExtractor()
	case "TimeBasedPartitioner":
		clock = c.convertExtractor()
		folder, ok := timeTemplate(c.required("path.format"))
		if !ok {
			c.block("path.format", "only YYYY, MM, dd, HH and mm have an equivalent; write the folders in name")
			return byDay, clock
		}
		return c.roundFolder(strings.Trim(folder, "/")), clock
	}
	c.block(key, "its code is not run; write the folders in name, with {field:PATH} for a field")
	return byPartition, ""
}

// roundFolder follows Connect, which rounds a time down to partition.duration.ms before it names the folder.
func (c *converter) roundFolder(folder string) string {
	const key, day = "partition.duration.ms", 24 * time.Hour
	width, finest := time.Duration(min(c.whole(key, 1), 1<<40))*time.Millisecond, day
	if strings.Contains(folder, "{minute}") {
		finest = time.Minute
	} else if strings.Contains(folder, "{hour}") {
		finest = time.Hour
	}
	switch {
	case width <= 0 || finest%width == 0:
	case width == time.Hour:
		return strings.ReplaceAll(folder, "{minute}", "00")
	case width == day:
		return strings.NewReplacer("{minute}", "00", "{hour}", "00").Replace(folder)
	case day%width == 0 && c.roundsAsUTC(width):
		c.setTimestamp(fmt.Sprintf("timestamp.Truncate(duration(%q))", width))
	default:
		c.block(key, "times cannot be rounded to this width in this zone; write the folders in name")
	}
	return folder
}

// roundsAsUTC says whether the sink's zone is a multiple of width from UTC, in winter and in summer.
func (c *converter) roundsAsUTC(width time.Duration) bool {
	name, _ := c.sink["time_zone"].(string)
	zone, err := timezone.Load(name)
	return err == nil && !slices.ContainsFunc([]time.Month{time.January, time.July}, func(month time.Month) bool {
		_, offset := time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, zone).Zone()
		return time.Duration(offset)*time.Second%width != 0
	})
}

// plainPath matches the field paths that mean the same in Connect's partitioners and here, and that
// a folder's name can hold as they are.
var plainPath = regexp.MustCompile(`^[\pL\pN_@-]+(\.[\pL\pN_@-]+)*$`)

// fieldFolder returns "" for fields that it cannot carry over.
func (c *converter) fieldFolder() string {
	const key = "partition.field.name"
	c.required(key)
	var folders []string
	for _, path := range c.list(key) {
		if !plainPath.MatchString(path) {
			c.block(key, "only plain names, joined by dots, are carried over; put {field:PATH} in name")
			return ""
		}
		folders = append(folders, path+"={field:"+path+"}")
	}
	c.need("value")
	c.note(key, "in a folder's name, a value's spaces and punctuation are written as %XX, and a missing value as @null")
	return strings.Join(folders, "/")
}

func (c *converter) convertExtractor() (clock string) {
	const key, fieldKey = "timestamp.extractor", "timestamp.field"
	c.convertTimeZone("timezone")
	_, extractor, _ := strings.Cut(c.peek(key), "TimeBasedPartitioner$")
	switch cmp.Or(strings.TrimSuffix(extractor, "TimestampExtractor"), c.text(key), "Wallclock") {
	case "Wallclock":
		c.setTimestamp("now()")
		c.note(key, "folders follow the clock, as in Connect; for each record's own time, remove the steps with now() and set_timestamp")
		return wallClock
	case "Record":
	case "RecordField":
		field := cmp.Or(c.text(fieldKey), "timestamp")
		// Connect reads the field after its transforms, and takes any number for milliseconds.
		c.addStep(tree{"set_timestamp": tree{"field": strings.ReplaceAll(field, `\`, `\\`), "unit": "milliseconds"}})
		c.note(fieldKey, "a time with no zone is read as UTC, not in the JVM's zone; see set_timestamp.time_zone")
		c.need("value")
	default:
		c.block(key, "its code is not run; take the time from a field with the transform set_timestamp")
	}
	return recordClock
}
