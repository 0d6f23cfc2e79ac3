package connectimport

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// objectName ends in the batch's id. So it cannot collide with an object that
// Connect wrote, or with one from before a restart that batched records otherwise.
const objectName = "{topic}+{partition}+{first_offset}+{batch_id}.{ext}"

func (c *converter) startS3() {
	c.connector.set("sink.plugin", "s3")
	c.connector.set("aggregation.max_bytes", "64MiB")
	c.connector.set("aggregation.max_wait", 10*time.Minute)
	c.sink.set("access_key_id", c.secret("aws.access.key.id"))
	c.sink.set("secret_access_key", c.secret("aws.secret.access.key"))
}

func (c *converter) convertConfluentS3() {
	c.startS3()
	c.sink.set("bucket", c.text("s3.bucket.name"))
	c.sink.set("region", c.text("s3.region"))
	c.sink.set("endpoint", c.url("store.url"))
	c.sink.set("part_size", c.number("s3.part.size"))
	if key := "s3.path.style.access.enabled"; c.has(key) {
		c.sink.set("path_style", c.flag(key))
	}
	if _, given := c.settings["topics.dir"]; given {
		c.sink.set("prefix", strings.Trim(c.text("topics.dir"), "/"))
	} else {
		c.sink.set("prefix", "topics")
	}
	c.sink.set("name", "{topic}/"+c.partitionFolder()+"/"+objectName)
	c.accept("storage.class", "io.confluent.connect.s3.storage.S3Storage")
	c.accept("schema.compatibility", "NONE")
	c.connector.set("delivery.retry.initial", c.millis(c.first("s3.retry.backoff.ms", "retry.backoff.ms")))

	c.convertRotation()
	c.convertS3Format()
	c.convertEncryption()
	switch key := "behavior.on.null.values"; c.choice(key, "fail", "ignore", "write") {
	case "ignore":
		c.sink.set("null_values", "skip")
	case "write":
		c.note(key, "a null value is rejected; the format envelope can hold one")
	}
}

func (c *converter) convertRotation() {
	c.connector.set("aggregation.max_records", c.number("flush.size"))
	for _, key := range []string{"rotate.schedule.interval.ms", "rotate.interval.ms"} {
		if !c.accept(key, "-1", "0", "") {
			c.connector.set("aggregation.max_wait", c.millis(key))
			c.note(key, "became max_wait, which counts from a buffer's first record by the wall clock; an object also closes at max_bytes")
			return
		}
	}
	c.note("flush.size", "an object also closes at max_bytes, and after max_wait")
}

func (c *converter) convertS3Format() {
	const key = "format.class"
	switch format := simpleName(c.text(key)); format {
	case "JsonFormat", "ByteArrayFormat":
		if format == "JsonFormat" {
			c.need("value")
		}
		c.sink.set("format", "lines")
		c.sink.set("compression", c.choice("s3.compression.type", "none", "gzip"))
	case "AvroFormat":
		c.need("value")
		c.sink.set("format", "avro")
		c.convertAvroCodec()
	default:
		if format != "ParquetFormat" {
			c.note(key, "has no equivalent, so objects are written as Parquet; check what reads them")
		}
		c.need("value")
		c.sink.set("format", "parquet")
		if c.accept("parquet.codec", "none", "gzip", "zstd", "snappy") {
			c.sink.set("compression", strings.ToLower(c.text("parquet.codec")))
		}
	}
}

func (c *converter) convertAvroCodec() {
	const key = "avro.codec"
	codec := c.choice(key, "null", "deflate", "snappy", "zstandard", "bzip2", "xz")
	switch codec {
	case "null":
		codec = "none"
	case "zstandard":
		codec = "zstd"
	case "bzip2", "xz":
		codec = "deflate"
		c.note(key, "has no equivalent, so the blocks are in deflate, which every Avro reader takes")
	}
	c.sink.set("compression", codec)
}

func (c *converter) convertEncryption() {
	switch algorithm := c.choice("s3.ssea.name", "", "aes256", "aws:kms"); {
	case algorithm == "aws:kms":
		c.sink.set("encryption.type", "kms")
		c.sink.set("encryption.kms_key_id", c.text("s3.sse.kms.key.id"))
	case algorithm == "aes256" && c.has("s3.sse.customer.key"):
		c.sink.set("encryption.type", "customer")
		c.sink.set("encryption.customer_key", c.secret("s3.sse.customer.key"))
	case algorithm == "aes256":
		c.sink.set("encryption.type", "s3")
	}
}

func (c *converter) partitionFolder() string {
	const key, byPartition, byDay = "partitioner.class", "partition={partition}", "year={year}/month={month}/day={day}"
	var folder string
	switch simpleName(c.text(key)) {
	case "", "DefaultPartitioner":
		return byPartition
	case "DailyPartitioner":
		folder = byDay
	case "HourlyPartitioner":
		folder = byDay + "/hour={hour}"
	case "TimeBasedPartitioner":
		var ok bool
		if folder, ok = timeFolder(c.required("path.format")); !ok {
			folder = byDay
			c.note("path.format", "only YYYY, MM, dd, HH and mm have an equivalent, so the folders are by day; check name")
		}
	case "FieldPartitioner":
		return cmp.Or(c.fieldFolder(), byPartition)
	default:
		c.note(key, "has no equivalent, so the folders are by partition; for a field, use {field:PATH} in name")
		return byPartition
	}
	c.convertExtractor()
	c.convertTimeZone()
	return folder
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
			c.note(key, "only plain names, joined by dots, are carried over, so the folders are by partition; put {field:PATH} in name")
			return ""
		}
		folders = append(folders, path+"={field:"+path+"}")
	}
	c.need("value")
	c.note(key, "in a folder's name, a value's spaces and punctuation are written as %XX, and a missing value as @null")
	return strings.Join(folders, "/")
}

func (c *converter) convertExtractor() {
	const key, fieldKey = "timestamp.extractor", "timestamp.field"
	switch {
	case c.accept(key, "Record"):
	case plainPath.MatchString(cmp.Or(c.peek(fieldKey), "timestamp")) && c.accept(key, "RecordField"):
		// Connect reads the field after its transforms, and takes any number for milliseconds.
		c.steps = append(c.steps, tree{"set_timestamp": tree{"field": cmp.Or(c.text(fieldKey), "timestamp"), "unit": "milliseconds"}})
		c.need("value")
	default:
		c.note(key, "folders follow each record's own timestamp; to take it from a field, add the transform set_timestamp")
	}
}

func (c *converter) convertTimeZone() {
	const key = "timezone"
	if c.accept(key, "UTC", "Etc/UTC", "GMT", "") {
		return
	}
	name := c.text(key)
	if _, err := timezone.Load(name); err != nil && !hasReference(name) {
		c.note(key, "is not an IANA name, so folders are in UTC; set time_zone")
		return
	}
	c.sink.set("time_zone", name)
}

var (
	jodaToken  = regexp.MustCompile(`'[^']*'|[yY]+|M+|d+|H+|m+|(?s:.)`)
	jodaFields = map[string]string{"YYYY": "{year}", "yyyy": "{year}", "MM": "{month}", "dd": "{day}", "HH": "{hour}", "mm": "{minute}"}
	jodaLetter = regexp.MustCompile(`^[A-Za-z]|[{}]`)
)

func timeFolder(joda string) (folder string, ok bool) {
	for _, token := range jodaToken.FindAllString(joda, -1) {
		if jodaFields[token] == "" && jodaLetter.MatchString(token) {
			return "", false
		}
		folder += cmp.Or(jodaFields[token], strings.Trim(token, "'"))
	}
	folder = strings.Trim(folder, "/")
	return folder, folder != ""
}

func (c *converter) convertAivenS3() {
	c.startS3()
	c.sink.set("bucket", c.required("aws.s3.bucket.name"))
	c.sink.set("region", c.text("aws.s3.region"))
	c.sink.set("endpoint", c.url("aws.s3.endpoint"))
	c.sink.set("part_size", c.number("aws.s3.part.size.bytes"))
	if key := c.first("file.name.prefix", "aws.s3.prefix"); !strings.Contains(c.peek(key), "{{") {
		c.sink.set("prefix", strings.Trim(c.text(key), "/"))
	}
	c.sink.set("name", strings.ReplaceAll(objectName, "+", "-"))
	if !c.accept("file.max.records", "0") {
		c.connector.set("aggregation.max_records", c.number("file.max.records"))
	}

	const key = "format.output.type"
	format := c.choice(key, "csv", "jsonl", "json", "parquet", "avro")
	bare := c.choice("format.output.envelope", "true", "false") == "false"
	switch {
	case bare && format == "jsonl":
		format = "lines"
	case bare && format == "json":
		format = "json_array"
	case format == "parquet" || format == "avro":
		c.need("value")
		c.note(key, "objects have a column for each field of the value, with no envelope; check what reads them")
	default:
		format = "envelope"
		c.note(key, "objects are JSON lines with each record's topic, partition, offset, timestamp, key, headers and value; check what reads them")
	}
	c.sink.set("format", format)
	if format == "avro" {
		c.convertAvroCodec()
		if !c.accept("file.compression.type", "none") {
			c.text("file.compression.type")
			c.note("file.compression.type", "an Avro file is compressed inside, as avro.codec says, and not as a whole; check compression")
		}
		return
	}
	compression := c.choice("file.compression.type", "gzip", "none", "zstd", "snappy")
	if compression == "snappy" && format != "parquet" {
		compression = "zstd"
		c.note("file.compression.type", "snappy is only for Parquet and Avro, so objects are in zstd")
	}
	c.sink.set("compression", compression)
}
