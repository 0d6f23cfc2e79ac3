package connectimport

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

const avroKeeps = "an Avro file keeps its fields and logical types, but not all of its schema"

var s3Keys = []keyGroup{
	keys(retriesForEver, `s3\.part\.retries aws\.s3\.backoff\..* (kafka\.)?retry\.backoff\.ms`),
	keys(tunesJava, `s3\.(wan\.mode|send\.digest|compression\.level|http\.send\.expect\.continue|elastic\.buffer\..*) enable\.conditional\.writes max\.files\.scan\.limit
		max\.write\.duration\.ms shutdown\.timeout\.ms schemas?\.cache\.(config|size) partitioner\.max\.open\.files rotate\.file\.on\.partition\.change`),
	keys(avroKeeps, `enhanced\.avro\.schema\.support connect\.meta\.data allow\.optional\.map\.keys`),
	keys("offsets in names have 20 digits", `filename\.offset\.zero\.pad\.width`),
	keys("it has no effect here, or belongs to another S3 connector", `locale timezone path\.format partition\.(duration\.ms|field\.name) timestamp\.(extractor|field|source|timezone)
		rotate\.interval\.ms flush\.size s3\.compression\.type (avro|parquet)\.codec json\.decimal\.format format\.bytearray\..* (keys|headers)\.format\.class s3\.sse\..*
		s3\.object\.(tagging\.key\.value\.pairs|behavior\.on\.tagging\.error) tombstone\.encoded\.partition report\.null\.values\.to\.dlq schema\.generator\.class
		format\.output\.(envelope|fields\.value\.encoding) file\.name\.(template|timestamp\..*) aws\.sts\.(config\.endpoint|role\.(external\.id|session\..*)) output_(compression|fields)`),
}

func (c *converter) startS3() {
	c.connector.set("sink.plugin", "s3")
	c.harmless = append(c.harmless, s3Keys...)
	c.connector.set("aggregation.max_bytes", "64MiB")
	c.sink.set("access_key_id", c.secret(c.first("aws.access.key.id", "aws_access_key_id")))
	c.sink.set("secret_access_key", c.secret(c.first("aws.secret.access.key", "aws_secret_access_key")))
}

// defaultChain matches the credential providers that the AWS SDK's own chain includes.
var defaultChain = regexp.MustCompile(`^(Default|Environment|Profile|InstanceProfile|EC2Container|Container|WebIdentity)\w*Provider\w*$`)

func (c *converter) convertCredentialsProvider(key string) {
	if defaultChain.MatchString(simpleName(c.peek(key))) {
		c.note(key, "without access_key_id, the AWS SDK's whole chain of credentials is used")
	} else {
		c.only(key, "its code is not run; give the worker that identity through the AWS environment or a profile")
	}
}

func (c *converter) convertConfluentS3() {
	c.startS3()
	c.sink.set("bucket", c.text("s3.bucket.name"))
	c.sink.set("region", cmp.Or(c.text("s3.region"), "us-west-2"))
	c.sink.set("endpoint", c.url("store.url"))
	c.sink.set("part_size", c.number("s3.part.size"))
	if key := "s3.path.style.access.enabled"; c.has(key) {
		c.sink.set("path_style", c.flag(key))
	}
	c.convertCredentialsProvider("s3.credentials.provider.class")
	c.connector.set("delivery.retry.initial", c.millis(c.first("s3.retry.backoff.ms", "retry.backoff.ms")))
	c.blockS3Extras()
	c.convertEncryption()

	c.sink.set("prefix", strings.Trim(c.textOr("topics.dir", "topics"), "/"))
	folder, clock := c.partitionFolder()
	c.convertRotation(clock != "")
	if clock != wallClock {
		c.connector.set("delivery.guarantee", "exactly_once")
	}
	// The batch's id keeps a name from colliding with an object that Connect wrote.
	file := strings.Join([]string{"{topic}", "{partition}", "{first_offset}", "{batch_id}"}, c.textOr("file.delim", "+"))
	c.sink.set("name", "{topic}/"+folder+"/"+file+c.convertS3Format())
	switch key := "behavior.on.null.values"; c.choice(key, "fail", "ignore", "write") {
	case "ignore":
		c.sink.set("null_values", "skip")
	case "write":
		c.block(key, "tombstones get no folder of their own; use format: envelope, which holds them, or null_values: skip")
	}
}

func (c *converter) blockS3Extras() {
	const oneObject = "each batch is one object; use format: envelope, which has the keys and the headers"
	c.only("store.kafka.keys", oneObject, "false")
	c.only("store.kafka.headers", oneObject, "false")
	c.only("storage.class", "its code is not run; check that the s3 sink does the same", "io.confluent.connect.s3.storage.S3Storage")
	c.only("s3.object.tagging", "objects get no tags; check the lifecycle rules and the readers that rely on them", "false")
	c.only("s3.acl.canned", "objects get no ACL; grant the same with the bucket's policy or its object ownership", "private")
	c.only("s3.proxy.url", "has no key here; set HTTPS_PROXY for the worker")
	c.only("directory.delim", "folders are divided by slashes; change them in name", "/")
	c.only("s3.schema.partition.affix.type", "a schema's name cannot be in a folder's; use a field in name", "NONE")
	if key := "schema.compatibility"; c.hasSchema("value") {
		c.only(key, "each record is written with its own schema, not projected onto another; list fixed columns in parquet.columns or avro.columns if readers need them", "NONE")
	} else if !c.accept(key, "NONE", "") {
		c.note(key, "left out: the values have no schemas")
	}
}

func (c *converter) convertRotation(isByTime bool) {
	c.connector.set("aggregation.max_records", c.number("flush.size"))
	candidates := []string{"rotate.schedule.interval.ms"}
	if isByTime {
		// Connect ignores this one under other partitioners.
		candidates = append(candidates, "rotate.interval.ms")
	}
	// Connect waits for ever, and this is the longest wait that there is here.
	wait, shortest := any(168*time.Hour), int64(0)
	for _, key := range candidates {
		if millis := c.whole(key, -1); millis > 0 {
			c.note(key, "the shortest interval became max_wait, which counts from a buffer's first record by the wall clock")
			if shortest == 0 || millis < shortest {
				wait, shortest = c.millis(key), millis
			}
		}
	}
	c.connector.set("aggregation.max_wait", wait)
	c.note("flush.size", "an object waits at most max_wait, and "+closesEarly+"; its name has the batch's id, and an offset of 20 digits")
}

// convertS3Format returns the objects' extension.
func (c *converter) convertS3Format() string {
	const key = "format.class"
	switch simpleName(c.text(key)) {
	case "JsonFormat":
		c.need("value")
		c.useConnectJSON("value", c.choice("json.decimal.format", "base64", "numeric") == "numeric")
		extension := ".json" + c.convertLines()
		if c.formatOf("value") == "bytes" {
			c.computeLines("toJSON(toBase64(value))")
		} else {
			c.quoteStrings()
		}
		return extension
	case "ByteArrayFormat":
		c.assumed = "bytes"
		if separator, given := c.settings["format.bytearray.separator"]; given && separator != "\n" && separator != `\n` {
			c.block("format.bytearray.separator", "values are divided by newlines; for none, set format to raw")
		}
		return c.textOr("format.bytearray.extension", ".bin") + c.convertLines()
	case "AvroFormat":
		c.useColumns("avro")
		c.convertAvroCodec()
		return ".avro"
	case "ParquetFormat":
		c.useColumns("parquet")
		extensions := map[string]string{"snappy": ".snappy", "gzip": ".gz", "zstd": ".zstd", "none": ""}
		codec := strings.ToLower(cmp.Or(c.text("parquet.codec"), "snappy"))
		if _, known := extensions[codec]; !known {
			c.block("parquet.codec", "has no equivalent; set compression to snappy, gzip or zstd")
			return ".parquet"
		}
		c.sink.set("compression", codec)
		return extensions[codec] + ".parquet"
	}
	c.block(key, "is missing or has no equivalent; set format")
	return ".{ext}"
}

func (c *converter) convertLines() (extension string) {
	c.sink.set("format", "lines")
	if c.choice("s3.compression.type", "none", "gzip") == "none" {
		return ""
	}
	c.sink.set("compression", "gzip")
	return ".gz"
}

// computeLines writes an expression's text for each record. The format lines would put that in quotes.
func (c *converter) computeLines(expression string) {
	c.addStep(tree{"set": expression + ` + "\n"`})
	c.sink.set("format", "raw")
}

// quoteStrings keeps a value that is a string as JSON, where the format lines would write its bare text.
func (c *converter) quoteStrings() {
	if c.formatOf("value") == "string" || c.hasSchema("value") {
		c.addStep(tree{"set": "toJSON(value)", "type": "string", "when": `type(value) == "string"`})
	}
}

func (c *converter) useColumns(format string) {
	c.need("value")
	c.useBaseTypes("value", "debezium")
	c.sink.set("format", format)
}

func (c *converter) convertAvroCodec() {
	const key = "avro.codec"
	c.note(c.first("format.class", "format.output.type"), avroKeeps)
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
	switch algorithm := c.choice(c.first("s3.ssea.name", "aws.s3.sse.algorithm"), "", "aes256", "aws:kms", "aws:kms:dsse"); {
	case strings.HasPrefix(algorithm, "aws:kms"):
		c.sink.set("encryption.type", strings.ReplaceAll(algorithm[len("aws:"):], ":", "_"))
		c.sink.set("encryption.kms_key_id", c.text("s3.sse.kms.key.id"))
	case algorithm == "aes256" && c.has("s3.sse.customer.key"):
		c.sink.set("encryption.type", "customer")
		c.sink.set("encryption.customer_key", c.secret("s3.sse.customer.key"))
	case algorithm == "aes256":
		c.sink.set("encryption.type", "s3")
	}
}
