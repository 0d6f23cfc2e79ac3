import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.sun.nio.file.ExtendedOpenOption;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/**
 * The least that does the file sink's work for one topic: a file for each batch of a partition is written, synced and
 * renamed, its folder is synced, and only then may its offsets be committed.
 */
public final class FileTask extends SinkTask {
    private static final long MAX_WAIT_NANOS = 500_000_000;
    private static final int BLOCK = 4096, LEAST_DIRECT = 128 << 10;
    /** Only a full collection frees direct memory, so that of earlier runs would count towards this one's peak. */
    private static final Queue<ByteBuffer> LEFT_BEHIND = new ConcurrentLinkedQueue<>();
    private static final JsonFactory JSON = new JsonFactory().setRootValueSeparator(null);

    private final Map<Integer, Draft> drafts = new HashMap<>();
    private final ArrayDeque<Draft> spare = new ArrayDeque<>();
    private final Map<TopicPartition, OffsetAndMetadata> durable = new HashMap<>();
    private ByteBuffer aligned = Objects.requireNonNullElse(LEFT_BEHIND.poll(), ByteBuffer.allocate(0));
    private String topic;
    private Path dir;
    private int batch;
    /** Until this file exists nothing is fetched, which keeps the group's forming out of the timed part. */
    private Path gate;

    @Override public String version() { return "1"; }
    @Override public void stop() { LEFT_BEHIND.add(aligned); }

    @Override
    public void start(Map<String, String> settings) {
        topic = settings.get("topics");
        dir = Path.of(settings.get("dir"));
        batch = Integer.parseInt(settings.get("batch"));
        gate = settings.containsKey("gate") ? Path.of(settings.get("gate")) : null;
    }

    @Override
    public void open(Collection<TopicPartition> partitions) {
        if (gate != null) {
            context.pause(partitions.toArray(TopicPartition[]::new));
        }
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        if (gate != null) {
            if (!Files.exists(gate)) {
                context.timeout(5);
                return;
            }
            gate = null;
            context.resume(context.assignment().toArray(TopicPartition[]::new));
        }
        try {
            long now = System.nanoTime();
            for (SinkRecord record : records) {
                add(record, now);
            }
            for (Draft draft : drafts.values().toArray(Draft[]::new)) {
                if (now - draft.opened >= MAX_WAIT_NANOS) {
                    publish(draft);
                }
            }
        } catch (IOException e) {
            throw new ConnectException(e);
        }
        context.timeout(50);
    }

    @Override
    public Map<TopicPartition, OffsetAndMetadata> preCommit(Map<TopicPartition, OffsetAndMetadata> current) {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>(durable);
        offsets.keySet().retainAll(current.keySet());
        return offsets;
    }

    @Override
    public void close(Collection<TopicPartition> partitions) {
        for (TopicPartition partition : partitions) {
            drafts.remove(partition.partition());
            durable.remove(partition);
        }
    }

    private void add(SinkRecord record, long now) throws IOException {
        Draft draft = drafts.get(record.kafkaPartition());
        if (draft == null) {
            draft = spare.isEmpty() ? new Draft() : spare.pop();
            draft.partition = record.kafkaPartition();
            draft.first = record.kafkaOffset();
            draft.opened = now;
            drafts.put(draft.partition, draft);
        }
        if (record.value() instanceof byte[] bytes) {
            draft.write(bytes);
            draft.write('\n');
        } else {
            writeJson(draft.json, record.value());
            draft.json.writeRaw('\n');
        }
        draft.last = record.kafkaOffset();
        if (++draft.records == batch) {
            publish(draft);
        }
    }

    private static void writeJson(JsonGenerator json, Object value) throws IOException {
        if (value instanceof Map<?, ?> map) {
            json.writeStartObject();
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                json.writeFieldName((String) entry.getKey());
                writeJson(json, entry.getValue());
            }
            json.writeEndObject();
        } else if (value instanceof Struct struct) {
            json.writeStartObject();
            for (Field field : struct.schema().fields()) {
                json.writeFieldName(field.name());
                writeJson(json, struct.get(field));
            }
            json.writeEndObject();
        } else {
            json.writeObject(value);
        }
    }

    private void publish(Draft draft) throws IOException {
        draft.json.flush();
        String name = topic + "-" + draft.partition + "-" + draft.first + "-" + draft.last + "-connect.txt";
        Path hidden = dir.resolve("." + name);
        try (FileChannel file = FileChannel.open(hidden, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
            ByteBuffer rest = ByteBuffer.wrap(draft.bytes, 0, draft.size).position(writeDirectly(hidden, draft));
            while (rest.hasRemaining()) {
                file.write(rest, rest.position());
            }
            file.force(true);
        }
        Files.move(hidden, dir.resolve(name), StandardCopyOption.ATOMIC_MOVE);
        try (FileChannel folder = FileChannel.open(dir)) {
            folder.force(true);
        }
        durable.put(new TopicPartition(topic, draft.partition), new OffsetAndMetadata(draft.last + 1));
        drafts.remove(draft.partition);
        draft.size = draft.records = 0;
        spare.push(draft);
    }

    /** Writes the whole blocks of a large file past the page cache, as the file sink does, and returns how much. */
    private int writeDirectly(Path path, Draft draft) {
        if (draft.size < LEAST_DIRECT) {
            return 0;
        }
        if (aligned.capacity() < draft.size) {
            aligned = ByteBuffer.allocateDirect(draft.size + draft.size / 8).alignedSlice(BLOCK);
        }
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.WRITE, ExtendedOpenOption.DIRECT)) {
            return file.write(aligned.clear().put(draft.bytes, 0, draft.size - draft.size % BLOCK).flip());
        } catch (IOException | UnsupportedOperationException refused) {
            return 0; // the caller writes it all, and meets any real failure
        }
    }

    /** A partition's next file. Unlike ByteArrayOutputStream, it takes no lock. */
    private static final class Draft extends OutputStream {
        final JsonGenerator json;
        byte[] bytes = new byte[1 << 16];
        int size, records, partition;
        long first, last, opened;

        Draft() throws IOException { json = JSON.createGenerator(this); }

        @Override
        public void write(int b) {
            reserve(1);
            bytes[size++] = (byte) b;
        }

        @Override
        public void write(byte[] from, int offset, int length) {
            reserve(length);
            System.arraycopy(from, offset, bytes, size, length);
            size += length;
        }

        private void reserve(int more) {
            if (size + more > bytes.length) {
                bytes = Arrays.copyOf(bytes, Math.max(size + more, 2 * bytes.length));
            }
        }
    }
}
