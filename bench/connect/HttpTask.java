import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Collection;
import java.util.Map;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Posts batches of lines, each once the one before is answered, which is all the order that Connect offers a task. */
public final class HttpTask extends SinkTask {
    private final HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final ByteArrayOutputStream lines = new ByteArrayOutputStream();
    private URI url;
    private int batch;

    @Override public String version() { return "1"; }
    @Override public void stop() {}

    @Override
    public void start(Map<String, String> settings) {
        url = URI.create(settings.get("url"));
        batch = Integer.parseInt(settings.get("batch"));
    }

    @Override
    public void put(Collection<SinkRecord> records) {
        int count = 0;
        for (SinkRecord record : records) {
            lines.writeBytes((byte[]) record.value());
            lines.write('\n');
            if (++count % batch == 0 || count == records.size()) {
                post();
            }
        }
    }

    private void post() {
        HttpRequest request = HttpRequest.newBuilder(url).POST(HttpRequest.BodyPublishers.ofByteArray(lines.toByteArray())).build();
        lines.reset();
        try {
            int status = client.send(request, HttpResponse.BodyHandlers.discarding()).statusCode();
            if (status / 100 != 2) {
                throw new ConnectException("the destination answered " + status);
            }
        } catch (IOException | InterruptedException e) {
            throw new ConnectException(e);
        }
    }
}
