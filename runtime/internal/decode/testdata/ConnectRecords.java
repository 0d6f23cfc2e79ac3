import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints a name, a tab and a record written by Kafka's JsonConverter. TestRealConnectRecords runs it. */
public class ConnectRecords {
    record Column(String name, Schema schema, Object value) {}

    static void emit(String name, String decimalFormat, Schema schema, Object value) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("decimal.format", decimalFormat, "replace.null.with.default", false), false);
        System.out.writeBytes((name + "\t").getBytes(StandardCharsets.UTF_8));
        System.out.writeBytes(converter.fromConnectData("topic", schema, value));
        System.out.write('\n');
    }

    static Struct row(String name, Column... columns) {
        SchemaBuilder builder = SchemaBuilder.struct().name(name);
        for (Column column : columns) builder.field(column.name, column.schema);
        Struct row = new Struct(builder.build());
        for (Column column : columns) row.put(column.name, column.value);
        return row;
    }

    static void emitRow(String name, String decimalFormat, Column... columns) {
        Struct row = row("Row", columns);
        emit(name, decimalFormat, row.schema(), row);
    }

    static Column debezium(String name, SchemaBuilder base, String type, Object value) {
        return new Column(name, base.name("io.debezium." + type).version(1).build(), value);
    }

    public static void main(String[] args) {
        emitRow("plain", "BASE64",
            new Column("tiny", Schema.INT8_SCHEMA, (byte) -128),
            new Column("small", Schema.INT16_SCHEMA, (short) 32767),
            new Column("count", Schema.INT32_SCHEMA, 7),
            new Column("id", Schema.INT64_SCHEMA, 9007199254740993L),
            new Column("ratio", Schema.FLOAT32_SCHEMA, 0.1f),
            new Column("scores", SchemaBuilder.array(Schema.OPTIONAL_FLOAT64_SCHEMA).build(), Arrays.asList(1e300, Double.NaN, null)),
            new Column("ok", Schema.BOOLEAN_SCHEMA, true),
            new Column("a \"b\"", Schema.STRING_SCHEMA, "a\0b \u00e9"),
            new Column("blob", Schema.BYTES_SCHEMA, new byte[] {-1, 0}),
            new Column("cleared", SchemaBuilder.string().optional().defaultValue("default").build(), null));

        for (String format : List.of("BASE64", "NUMERIC")) {
            emitRow("decimals/" + format, format,
                new Column("small", Decimal.builder(9).parameter("connect.decimal.precision", "12").build(), new BigDecimal("-0.000000010")),
                new Column("zero", Decimal.schema(2), new BigDecimal("0.00")),
                new Column("round", Decimal.schema(2), new BigDecimal("100.00")),
                new Column("hundreds", Decimal.builder(-2).parameter("connect.decimal.precision", "3").build(), new BigDecimal("1.23E+4")),
                new Column("wide", Decimal.schema(1), new BigDecimal("-123456789012345678901234567890.5")));
        }

        emitRow("times", "BASE64",
            new Column("day", Date.SCHEMA, new java.util.Date(-86_400_000L)),
            new Column("clock", Time.SCHEMA, new java.util.Date(86_399_007L)),
            new Column("at", Timestamp.SCHEMA, new java.util.Date(1_709_251_199_123L)));

        Struct variable = row("io.debezium.data.VariableScaleDecimal",
            new Column("scale", Schema.INT32_SCHEMA, 5),
            new Column("value", Schema.BYTES_SCHEMA, new BigDecimal("0.00120").unscaledValue().toByteArray()));
        emitRow("debezium", "BASE64",
            debezium("day", SchemaBuilder.int32(), "time.Date", 19782),
            debezium("ms", SchemaBuilder.int32(), "time.Time", 1),
            debezium("us", SchemaBuilder.int64(), "time.MicroTime", 1L),
            debezium("ns", SchemaBuilder.int64(), "time.NanoTime", 1L),
            debezium("at_ms", SchemaBuilder.int64(), "time.Timestamp", -1L),
            debezium("at_us", SchemaBuilder.int64(), "time.MicroTimestamp", -1L),
            debezium("at_ns", SchemaBuilder.int64(), "time.NanoTimestamp", -1L),
            debezium("zoned", SchemaBuilder.string(), "time.ZonedTimestamp", "2024-02-29T23:59:59.000001+01:00"),
            debezium("zoned_clock", SchemaBuilder.string(), "time.ZonedTime", "10:15:30Z"),
            debezium("id", SchemaBuilder.string(), "data.Uuid", "123e4567-e89b-12d3-a456-426614174000"),
            debezium("doc", SchemaBuilder.string(), "data.Json", "{\"a\": [1.0, \"\\n\"]}"),
            debezium("toast", SchemaBuilder.string(), "data.Json", "__debezium_unavailable_value"),
            new Column("amount", variable.schema(), variable));

        Struct point = row("Point", new Column("x", Schema.INT32_SCHEMA, 1));
        emitRow("maps", "BASE64",
            new Column("by_name", SchemaBuilder.map(Schema.STRING_SCHEMA, Date.SCHEMA).build(), Map.of("a", new java.util.Date(0))),
            new Column("by_id", SchemaBuilder.map(Schema.INT64_SCHEMA, Schema.STRING_SCHEMA).build(), new TreeMap<>(Map.of(-1L, "a", 2L, "b"))),
            new Column("by_point", SchemaBuilder.map(point.schema(), Schema.BOOLEAN_SCHEMA).build(), Map.of(point, true)),
            new Column("empty", SchemaBuilder.map(Schema.INT8_SCHEMA, Schema.INT8_SCHEMA).build(), Map.of()));

        emit("scalar", "BASE64", Schema.STRING_SCHEMA, "key");
        emit("no_schema", "BASE64", null, Map.of("n", 9007199254740993L));
        emit("tombstone", "BASE64", Schema.OPTIONAL_STRING_SCHEMA, null);
        System.out.flush();
    }
}
