package connectimport

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

func (c *converter) convertAivenS3() {
	c.startS3()
	c.sink.set("bucket", c.required(c.first("aws.s3.bucket.name", "aws_s3_bucket")))
	c.sink.set("region", cmp.Or(c.text(c.first("aws.s3.region", "aws_s3_region")), "us-east-1"))
	c.sink.set("endpoint", c.url(c.first("aws.s3.endpoint", "aws_s3_endpoint")))
	c.sink.set("part_size", c.number("aws.s3.part.size.bytes"))
	c.convertCredentialsProvider("aws.credentials.provider")
	c.only("aws.sts.role.arn", "no role is assumed; name it in an AWS profile, and set AWS_PROFILE for the worker")
	c.convertEncryption()

	// The connector writes its files whenever Connect commits.
	c.connector.set("aggregation.max_wait", time.Minute)
	c.connector.set("aggregation.max_wait", c.millis("offset.flush.interval.ms"))
	c.connector.set("aggregation.max_records", 10_000_000)
	if !c.accept("file.max.records", "0") {
		c.connector.set("aggregation.max_records", c.number("file.max.records"))
	}
	c.note("file.max.records", "an object "+closesEarly)
	c.convertAivenName(c.convertAivenFormat())
}

// convertAivenFormat returns the extension of a default name.
func (c *converter) convertAivenFormat() string {
	fieldsKey, compressionKey := c.first("format.output.fields", "output_fields"), c.first("file.compression.type", "output_compression")
	fields := c.list(fieldsKey)
	if fields == nil {
		fields = []string{"value"}
	}
	if slices.ContainsFunc(fields, func(field string) bool {
		return !slices.Contains([]string{"key", "value", "offset", "timestamp"}, field)
	}) {
		c.block(fieldsKey, "only key, value, offset and timestamp are carried over; use format: envelope, which has the headers too")
		fields = []string{"value"}
	}
	compression := c.choice(compressionKey, "gzip", "none", "zstd", "snappy")
	extension := map[string]string{"gzip": ".gz", "zstd": ".zst", "snappy": ".snappy"}[compression]
	format := c.choice("format.output.type", "csv", "jsonl", "json", "parquet", "avro")
	if compression == "snappy" && format != "parquet" || compression != "none" && format == "avro" {
		c.block(compressionKey, "only text is compressed as a whole, with gzip (the default there) or zstd; set compression, and check the objects' readers")
		compression = "none"
	}
	c.sink.set("format", cmp.Or(map[string]string{"csv": "lines", "jsonl": "lines", "json": "json_array"}[format], format))
	if format == "csv" {
		c.convertAivenCSV(fields)
	} else {
		c.wrapAivenFields(fields, strings.HasPrefix(format, "json"))
	}
	c.sink.set("compression", compression)
	if format == "avro" {
		c.convertAvroCodec()
		return ".avro" + extension
	}
	return extension
}

func (c *converter) convertAivenCSV(fields []string) {
	c.assumed = "bytes"
	terms := map[string]string{"key": `toBase64(key ?? "")`, "value": "toBase64(value)", "offset": "string(offset)", "timestamp": "string(timestamp.UnixMilli())"}
	if c.choice("format.output.fields.value.encoding", "base64", "none") == "none" {
		terms["value"] = "value"
	}
	line := make([]string, len(fields))
	for i, field := range fields {
		line[i] = terms[field]
	}
	if expression := strings.Join(line, ` + "," + `); expression != "value" {
		c.computeLines(expression)
	} else {
		c.sink.set("null_values", "empty")
	}
}

// wrapAivenFields makes the object that the connector writes for each record.
func (c *converter) wrapAivenFields(fields []string, isJSON bool) {
	for _, side := range []string{"key", "value"} {
		switch {
		case !slices.Contains(fields, side):
			continue
		case c.formatOf(side) == "bytes":
			c.block(side+".converter", "bytes cannot be a field; use format: envelope, or decode them with "+side+".format")
		case isJSON:
			c.useConnectJSON(side, false)
		default:
			c.useBaseTypes(side, "debezium")
		}
		c.need(side)
	}
	if slices.Equal(fields, []string{"value"}) && c.choice("format.output.envelope", "true", "false") == "false" {
		if c.accept("format.output.type", "jsonl") {
			c.quoteStrings()
		}
		return
	}
	c.addStep(tree{"hoist": "value"})
	others := tree{}
	step := tree{"set": others}
	for _, field := range fields {
		if field == "timestamp" && !isJSON {
			others[field], step["type"] = "timestamp.UnixMilli()", tree{field: "int64"}
		} else if field != "value" {
			others[field] = field
		}
	}
	if len(others) > 0 {
		c.addStep(step)
	}
	if !slices.Contains(fields, "value") {
		c.addStep(tree{"drop_fields": []string{"value"}})
	}
}

var (
	aivenVariable     = regexp.MustCompile(`\{\{\s*(.*?)\s*\}\}|[{}]`)
	aivenPlaceholders = map[string]string{
		"topic": "{topic}", "partition": "{partition}", "partition:padding=false": "{partition}", "partition:padding=true": "{partition}",
		"start_offset": "{first_offset}", "start_offset:padding=false": "{first_offset}", "start_offset:padding=true": "{first_offset}",
		"timestamp:unit=yyyy": "{year}", "timestamp:unit=YYYY": "{year}", "timestamp:unit=MM": "{month}", "timestamp:unit=dd": "{day}", "timestamp:unit=HH": "{hour}",
	}
	// paddedFolder matches a folder whose number would be spelt otherwise here.
	paddedFolder = regexp.MustCompile(`(partition:padding=true|start_offset).*/`)
)

func (c *converter) convertAivenName(extension string) {
	const defaultName = "{{topic}}-{{partition}}-{{start_offset}}"
	key, sourceKey, zoneKey := "file.name.template", "file.name.timestamp.source", "file.name.timestamp.timezone"
	var template string
	if prefixKey := c.first("aws.s3.prefix", "aws_s3_prefix"); c.has(prefixKey) {
		key, sourceKey, zoneKey = prefixKey, "timestamp.source", "timestamp.timezone"
		template = c.text(key) + defaultName + extension
	} else {
		template = cmp.Or(c.text(key), defaultName+extension)
	}
	known := !paddedFolder.MatchString(template)
	name := aivenVariable.ReplaceAllStringFunc(template, func(variable string) string {
		placeholder := aivenPlaceholders[aivenVariable.FindStringSubmatch(variable)[1]]
		known = known && placeholder != ""
		return placeholder
	})
	if !known {
		c.block(key, "only the topic, the partition, the offset and the time have an equivalent, and no object is ever replaced; write name")
		return
	}
	if strings.HasPrefix(name, "/") && c.sink["endpoint"] == nil {
		c.block(key, "a name cannot start with a slash, which AWS keeps as part of a key; point the readers at the keys without it")
	}
	c.note(key, "a name also has the batch's id and no leading slash; its offset has 20 digits, and its partition no padding")
	c.sink.set("name", withBatchID(strings.TrimLeft(name, "/")))
	if strings.Contains(template, "timestamp:") {
		c.convertTimeZone(zoneKey)
		if c.choice(sourceKey, wallClock, "event") == wallClock {
			c.setTimestamp("now()")
			return
		}
	}
	// Connect replaces an object when it repeats its records, and here a repeat would be another object.
	c.connector.set("delivery.guarantee", "exactly_once")
}

// withBatchID adds the id before the extension.
func withBatchID(name string) string {
	stem := max(strings.LastIndex(name, "}"), strings.LastIndex(name, "/")) + 1
	rest, extension, hasExtension := strings.Cut(name[stem:], ".")
	if hasExtension {
		extension = "." + extension
	}
	return name[:stem] + rest + "-{batch_id}" + extension
}
