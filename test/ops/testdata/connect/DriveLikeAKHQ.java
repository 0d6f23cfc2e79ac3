import java.util.List;
import java.util.Map;
import org.sourcelab.kafka.connect.apiclient.Configuration;
import org.sourcelab.kafka.connect.apiclient.KafkaConnectClient;
import org.sourcelab.kafka.connect.apiclient.request.dto.ConnectorPluginConfigDefinition;
import org.sourcelab.kafka.connect.apiclient.rest.exceptions.InvalidRequestException;

/** Makes the calls behind AKHQ's pages, against a fleet of two workers with the connector "c". */
public class DriveLikeAKHQ {
    static KafkaConnectClient client;

    static void check(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }

    static void awaitTasks(String state) throws InterruptedException {
        for (int tries = 0; ; tries++) {
            var states = client.getConnectorStatus("c").getTasks().stream().map(task -> task.getState()).toList();
            if (states.equals(List.of(state, state))) return;
            check(tries < 600, "the tasks are " + states + ", not " + state);
            Thread.sleep(100);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        client = new KafkaConnectClient(new Configuration(args[0]));

        var all = client.getConnectorsWithAllExpandedMetadata();
        var tasks = all.getDefinitionForConnector("c").getTasks().stream().map(task -> task.getTask()).toList();
        var reported = all.getStatusForConnector("c").getTasks().stream().map(task -> task.getId()).toList();
        check(tasks.size() == 2 && tasks.equals(reported), "the tasks " + tasks + " have the statuses " + reported);

        // The page of a new connector gets each plugin's form by validating this much.
        for (var plugin : client.getConnectorPlugins()) {
            String name = plugin.getClassName();
            var form = client.validateConnectorPluginConfig(new ConnectorPluginConfigDefinition(name, Map.of("connector.class", name, "topics", "t")));
            check(form.getErrorCount() > 0, name + " needs no settings");
            for (var entry : form.getConfigs()) {
                var definition = entry.getDefinition();
                check(definition.getName() != null && definition.getGroup() != null && definition.getDependents() != null, "incomplete: " + definition);
            }
        }
        var config = client.getConnector("c").getConfig();
        var checked = client.validateConnectorPluginConfig(new ConnectorPluginConfigDefinition(config.get("connector.class"), config));
        check(checked.getErrorCount() == 0, "the running config is refused: " + checked);

        check(client.pauseConnector("c"), "pause");
        awaitTasks("PAUSED");
        check(client.resumeConnector("c") && client.restartConnectorTask("c", 1) && client.restartConnector("c"), "resume and restart");
        awaitTasks("RUNNING");

        try {
            client.updateConnectorConfig("c", config);
            check(false, "an edit was accepted");
        } catch (InvalidRequestException refusal) {
            check(refusal.getMessage().contains("YAML"), "the refusal is " + refusal);
        }
    }
}
