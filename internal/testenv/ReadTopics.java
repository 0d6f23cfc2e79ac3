import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Prints what Kafka's own consumer reads, as JSON lines. Arguments: brokers, isolation level, topics. */
public class ReadTopics {
    public static void main(String[] args) {
        Map<String, Object> config = Map.of(
            "bootstrap.servers", args[0],
            "isolation.level", args[1],
            "allow.auto.create.topics", false,
            "enable.metrics.push", false,
            "fetch.max.wait.ms", 50);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(config, bytes, bytes)) {
            var partitions = new ArrayList<TopicPartition>();
            for (String topic : List.of(args).subList(2, args.length)) {
                consumer.partitionsFor(topic).forEach(p -> partitions.add(new TopicPartition(topic, p.partition())));
            }
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                consumer.poll(Duration.ofMillis(100)).forEach(ReadTopics::print);
            }
        }
    }

    static void print(ConsumerRecord<byte[], byte[]> record) {
        var headers = new ArrayList<String>();
        for (var header : record.headers()) {
            headers.add("[" + json(header.key().getBytes(StandardCharsets.UTF_8)) + "," + json(header.value()) + "]");
        }
        System.out.println("{\"topic\":\"" + record.topic() + "\",\"partition\":" + record.partition()
            + ",\"offset\":" + record.offset() + ",\"millis\":" + record.timestamp()
            + ",\"key\":" + json(record.key()) + ",\"value\":" + json(record.value())
            + ",\"headers\":" + headers + "}");
    }

    static String json(byte[] bytes) {
        return bytes == null ? "null" : '"' + Base64.getEncoder().encodeToString(bytes) + '"';
    }
}
