import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.DataException;
import org.apache.kafka.connect.storage.Converter;

/** Reads flat Avro records in the schema registry's framing. It does less than Confluent's converter, never more. */
public final class AvroConverter implements Converter {
    private record Reading(DatumReader<GenericRecord> reader, Schema schema) {}

    private final Map<Integer, Reading> readings = new HashMap<>();
    private String registry;
    private BinaryDecoder decoder;
    private GenericRecord datum;

    @Override
    public void configure(Map<String, ?> settings, boolean isKey) {
        registry = (String) settings.get("registry");
    }

    @Override
    public byte[] fromConnectData(String topic, Schema schema, Object value) {
        throw new UnsupportedOperationException("this converter only reads");
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] value) {
        Reading reading = readings.computeIfAbsent(ByteBuffer.wrap(value).getInt(1), this::lookUp);
        decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder);
        try {
            datum = reading.reader.read(datum, decoder);
        } catch (IOException e) {
            throw new DataException(e);
        }
        Struct struct = new Struct(reading.schema);
        for (Field field : reading.schema.fields()) {
            Object item = datum.get(field.index());
            struct.put(field, item instanceof CharSequence ? item.toString() : item);
        }
        return new SchemaAndValue(reading.schema, struct);
    }

    @SuppressWarnings("unchecked")
    private Reading lookUp(int id) {
        try (InputStream answer = URI.create(registry + "/schemas/ids/" + id).toURL().openStream()) {
            var avro = new org.apache.avro.Schema.Parser().parse(new ObjectMapper().readTree(answer).get("schema").asText());
            SchemaBuilder struct = SchemaBuilder.struct();
            for (var field : avro.getFields()) {
                struct.field(field.name(), switch (field.schema().getType()) {
                    case STRING -> Schema.STRING_SCHEMA;
                    case LONG -> Schema.INT64_SCHEMA;
                    case BOOLEAN -> Schema.BOOLEAN_SCHEMA;
                    default -> throw new DataException("unsupported type " + field.schema());
                });
            }
            return new Reading(new GenericData().setFastReaderEnabled(true).createDatumReader(avro), struct.build());
        } catch (IOException e) {
            throw new DataException(e);
        }
    }
}
