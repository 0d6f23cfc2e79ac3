package connectimport

// transformDifferences says where a step does something else than the transform of Connect's that it stands for.
var transformDifferences = map[string]string{
	"Cast":                  "a value that Connect would alter is rejected, a number keeps its spelling as a string, and an absent field stays absent",
	"ExtractField":          absentIsRejected,
	"ExtractNewRecordState": standInIsRejected,
	"Flatten":               "an empty object is kept, and two fields that would share a name reject their record",
	"HeaderFrom":            "an absent field gives no header",
	"InsertField":           "an inserted field is optional, and a record with no timestamp gets a null",
	"InsertHeader":          "the text is not respelt, so 007 stays 007",
	"MaskField":             "an absent field stays absent",
	"ReplaceField":          "a rename onto a name that the record has rejects it",
	"TimestampConverter":    "digits finer than a millisecond are kept, YYYY is read as the calendar's year, and a date that does not exist is rejected",
	"UnwrapFromEnvelope":    standInIsRejected,
	"ValueToKey":            absentIsRejected,
}

const (
	absentIsRejected  = "a record with no schema that lacks the field is rejected, where Connect takes a null"
	standInIsRejected = "Debezium's stand-in for a large value that did not change is rejected, not written; see unwrap_debezium.unavailable"
	nullStaysNull     = "unset; a null stays null here, where Connect may write the field's default"
	closesEarly       = "also closes at max_bytes, when memory is short and at a stop"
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
