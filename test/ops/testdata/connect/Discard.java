import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A sink that drops its records, and fails at the value "fatal". */
public class Discard extends SinkConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef().define("note", ConfigDef.Type.STRING, "", ConfigDef.Importance.LOW, "Has no effect."); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Writer.class; }
    @Override public List<Map<String, String>> taskConfigs(int count) { return Collections.nCopies(count, settings); }

    public static class Writer extends SinkTask {
        @Override public String version() { return "1"; }
        @Override public void start(Map<String, String> settings) {}
        @Override public void stop() {}

        @Override public void put(Collection<SinkRecord> records) {
            if (records.stream().anyMatch(record -> "fatal".equals(record.value()))) {
                throw new ConnectException("fatal");
            }
        }
    }
}
