import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Runs the questions in one JSON file through Connect's own transforms, and writes the answers to another. */
public class ConnectAnswers {
    static final ObjectMapper JSON = new ObjectMapper();
    static final JsonConverter TYPED = converter(true), PLAIN = converter(false);

    public static void main(String[] args) throws Exception {
        Locale.setDefault(Locale.US);
        ObjectNode answers = JSON.createObjectNode();
        for (JsonNode question : JSON.readTree(new File(args[0]))) {
            try {
                answers.set(question.get("name").asText(), answer(question));
            } catch (ClassNotFoundException absent) {
                System.err.println("not on the class path: " + absent.getMessage());
            }
        }
        JSON.writeValue(new File(args[1]), answers);
    }

    static ObjectNode answer(JsonNode question) throws ReflectiveOperationException {
        SinkRecord record = read(question.get("record"));
        for (JsonNode step : question.get("connect")) {
            // Configured outside the try, so that a mistake in a case is not taken for an answer.
            Transformation<SinkRecord> transform = make("", step);
            transform.configure(settings(step));
            if (step.has("predicate")) {
                Predicate<SinkRecord> predicate = make("predicates.", step.get("predicate"));
                predicate.configure(settings(step.get("predicate")));
                if (predicate.test(record) == step.path("negate").asBoolean()) {
                    continue;
                }
            }
            try {
                record = transform.apply(record);
            } catch (RuntimeException refusal) {
                return JSON.createObjectNode().put("error", refusal.getClass().getSimpleName());
            }
            if (record == null) {
                return JSON.createObjectNode().put("dropped", true);
            }
        }
        return write(record);
    }

    @SuppressWarnings("unchecked")
    static <T> T make(String folder, JsonNode step) throws ReflectiveOperationException {
        String type = step.get("type").asText();
        String name = type.contains(".") ? type : "org.apache.kafka.connect.transforms." + folder + type;
        return (T) Class.forName(name).getConstructor().newInstance();
    }

    static Map<String, String> settings(JsonNode step) {
        Map<String, String> settings = new HashMap<>();
        step.fieldNames().forEachRemaining(name -> settings.put(name, step.get(name).asText()));
        return settings;
    }

    static JsonConverter converter(boolean schemas) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", schemas, "replace.null.with.default", false), false);
        return converter;
    }

    static SinkRecord read(JsonNode given) {
        SchemaAndValue key = decode(given.path("key").textValue()), value = decode(given.path("value").textValue());
        long millis = given.get("timestamp").asLong();
        SinkRecord record = new SinkRecord(given.get("topic").asText(), 3, key.schema(), key.value(),
                value.schema(), value.value(), 42, millis == -1 ? null : millis, TimestampType.CREATE_TIME);
        for (JsonNode header : given.path("headers")) {
            record.headers().addString(header.get(0).asText(), header.get(1).textValue());
        }
        return record;
    }

    static SchemaAndValue decode(String text) {
        if (text == null) {
            return SchemaAndValue.NULL;
        }
        return (text.startsWith("{\"schema\"") ? TYPED : PLAIN).toConnectData("t", text.getBytes(StandardCharsets.UTF_8));
    }

    static ObjectNode write(SinkRecord record) {
        ObjectNode answer = JSON.createObjectNode()
                .put("topic", record.topic())
                .put("key", encode(record.keySchema(), record.key()))
                .put("value", encode(record.valueSchema(), record.value()));
        ArrayNode headers = answer.putArray("headers");
        for (Header header : record.headers()) {
            byte[] bytes = new SimpleHeaderConverter().fromConnectHeader("t", header.key(), header.schema(), header.value());
            headers.addArray().add(header.key()).add(text(bytes));
        }
        return answer;
    }

    static String encode(Schema schema, Object value) {
        return value == null ? null : text((schema == null ? PLAIN : TYPED).fromConnectData("t", schema, value));
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }
}
