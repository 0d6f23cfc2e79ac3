import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;

/** Hands its settings to each task: an {@link HttpTask} if they have a url, or else a {@link FileTask}. */
public final class BenchSink extends SinkConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public Class<? extends Task> taskClass() { return settings.containsKey("url") ? HttpTask.class : FileTask.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, settings); }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void stop() {}
}
