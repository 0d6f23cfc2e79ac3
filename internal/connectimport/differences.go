package connectimport

// transformDifferences says where a step does something else than the transform of Connect's that it stands for.
var transformDifferences = map[string]string{
	"Cast":               "a value that Connect would alter is rejected, a number keeps its spelling as a string, and an absent field stays absent",
	"ExtractField":       absentIsRejected,
	"Flatten":            "an empty object is kept, and two fields that would share a name reject their record",
	"HeaderFrom":         "an absent field gives no header",
	"InsertField":        "an inserted field is optional, and a record with no timestamp gets a null",
	"InsertHeader":       "the text is not respelt, so 007 stays 007",
	"MaskField":          "an absent field stays absent",
	"ReplaceField":       "a rename onto a name that the record has rejects it",
	"TimestampConverter": "digits finer than a millisecond are kept, YYYY is read as the calendar's year, and a date that does not exist is rejected",
	"ValueToKey":         absentIsRejected,
}

const (
	absentIsRejected = "a record with no schema that lacks the field is rejected, where Connect takes a null"
	nullStaysNull    = "unset; a null stays null here, where Connect may write the field's default"
	closesEarly      = "also closes at max_bytes, when memory is short and at a stop"
)

// noteDefaults names what differs for every connector that leaves these to Connect's defaults.
func (c *converter) noteDefaults() {
	if !c.has("errors.retry.timeout") && !c.has("max.retries") {
		c.note("errors.retry.timeout", "unset, but "+retriesForEver)
	}
	if c.connector.get("offset_out_of_range") == nil {
		c.note("consumer.auto.offset.reset", "an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range")
	}
}

// convertStandIns keeps the connector running when Debezium leaves out a large value that did not change.
// Connect writes the stand-in as data. So does the import, unless the sink can keep the real value.
func (c *converter) convertStandIns() {
	const key, standIn = "unwrap_debezium.unavailable", "Debezium's stand-in for a large value that did not change "
	marksOmissions := c.formatOf("value") == "connect_json" || c.formatOf("value") == "avro"
	for _, step := range c.steps {
		switch unwrap, _ := step.(tree)["unwrap_debezium"].(tree); {
		case unwrap == nil:
		case c.connector.get("sink.plugin") == "postgres" && c.sink["mode"] == "upsert" && marksOmissions:
			unwrap["unavailable"] = "omit"
			c.note(key, standIn+"leaves its column as it is, where Connect overwrites it; with no row to keep it from, as after a change of key, "+
				"the record is rejected, so set dlq.topic, or use mode: mirror")
		default:
			unwrap["unavailable"] = "keep"
			c.note(key, standIn+"is written as data, as by Connect; REPLICA IDENTITY FULL at the source prevents it")
		}
	}
}
