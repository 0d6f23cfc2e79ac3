import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints orders.tsv: a key and a value a line, in the shape of Debezium's change events. */
public class Orders {
    static final String TOPIC = "shop.public.orders";
    static final JsonConverter JSON = new JsonConverter();
    static final Schema KEY = SchemaBuilder.struct().name(TOPIC + ".Key").field("id", Schema.INT64_SCHEMA).build();
    static final Schema SOURCE = SchemaBuilder.struct().name("io.debezium.connector.postgresql.Source")
        .field("connector", Schema.STRING_SCHEMA).field("table", Schema.STRING_SCHEMA).field("lsn", Schema.OPTIONAL_INT64_SCHEMA).build();

    static Schema row = columns().build();
    static long lsn = 1000;

    public static void main(String[] args) throws Exception {
        JSON.configure(Map.of(), false);
        long big = 9007199254740993L;
        change("r", null, order(1, "O'Brien", "19.90", null));
        change("r", null, order(2, "Zo\u00eb", "0.05", null));
        change("r", null, order(big, "", "-1234567890123456.78", "2024-03-01T08:00:00.123456Z"));

        change("u", null, order(1, "O'Brien", "20.00", null));
        change("u", null, order(1, "O'Brien", "21.00", "2024-03-02T10:30:00Z"));
        change("u", null, order(big, null, "-1234567890123456.78", null));
        delete(order(2, "Zo\u00eb", "0.05", null));
        change("c", null, order(4, "gone", "4.00", "2024-03-02T10:30:00Z"));
        delete(order(4, "gone", "4.00", "2024-03-02T10:30:00Z"));
        change("c", null, order(5, "a\0b", "5.00", null));
        change("t", null, null);

        row = columns().field("coupon", Schema.OPTIONAL_STRING_SCHEMA).build();
        change("c", null, order(4, "back", "4.40", null).put("coupon", "SPRING"));
    }

    static SchemaBuilder columns() {
        return SchemaBuilder.struct().name(TOPIC + ".Value").optional()
            .field("id", Schema.INT64_SCHEMA)
            .field("customer", Schema.OPTIONAL_STRING_SCHEMA)
            .field("total", Decimal.builder(2).parameter("connect.decimal.precision", "18").build())
            .field("placed_at", SchemaBuilder.int64().name("io.debezium.time.MicroTimestamp").version(1).build())
            .field("paid_at", SchemaBuilder.string().name("io.debezium.time.ZonedTimestamp").version(1).optional().build())
            .field("ship_by", SchemaBuilder.int32().name("io.debezium.time.Date").version(1).build());
    }

    static Struct order(long id, String customer, String total, String paidAt) {
        return new Struct(row).put("id", id).put("customer", customer).put("total", new BigDecimal(total))
            .put("placed_at", ChronoUnit.MICROS.between(Instant.EPOCH, Instant.parse("2024-02-29T23:59:59.000001Z")))
            .put("paid_at", paidAt).put("ship_by", (int) LocalDate.parse("2024-03-01").toEpochDay());
    }

    static void delete(Struct before) throws Exception {
        change("d", before, null);
        print(before, null);
    }

    static void change(String op, Struct before, Struct after) throws Exception {
        Schema envelope = SchemaBuilder.struct().name(TOPIC + ".Envelope").field("before", row).field("after", row)
            .field("source", SOURCE).field("op", Schema.STRING_SCHEMA).field("ts_ms", Schema.OPTIONAL_INT64_SCHEMA).build();
        Struct source = new Struct(SOURCE).put("connector", "postgresql").put("table", "orders").put("lsn", ++lsn);
        print(after != null ? after : before,
            new Struct(envelope).put("before", before).put("after", after).put("source", source).put("op", op).put("ts_ms", 1709251200000L + lsn));
    }

    static void print(Struct keyed, Struct value) throws Exception {
        if (keyed != null) {
            System.out.write(JSON.fromConnectData(TOPIC, KEY, new Struct(KEY).put("id", keyed.get("id"))));
        }
        System.out.write('\t');
        if (value != null) {
            System.out.write(JSON.fromConnectData(TOPIC, value.schema(), value));
        }
        System.out.write('\n');
        System.out.flush();
    }
}
