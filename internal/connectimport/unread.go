package connectimport

import (
	"regexp"
	"slices"
	"strings"
)

// keyGroup is settings that are left out for one reason.
type keyGroup struct {
	pattern *regexp.Regexp
	reason  string
}

// keys takes a pattern of whole keys, in which white space stands for |.
func keys(reason, patterns string) keyGroup {
	return keyGroup{regexp.MustCompile(`^(?:` + strings.Join(strings.Fields(patterns), "|") + `)$`), reason}
}

func keysFrom(prefix, reason string) keyGroup {
	return keyGroup{regexp.MustCompile("^" + regexp.QuoteMeta(prefix)), reason}
}

const (
	retriesForEver = "an outage is retried until it ends; see delivery.retry.give_up_after"
	tunesJava      = "it tunes the Java connector, and changes nothing that is written"
	notApplicable  = "it has no effect beside the other settings"
	consumerPrefix = `(consumer\.(override\.)?)`
)

// harmless lists the settings of any connector that change nothing that is written.
var harmless = []keyGroup{
	keys("a worker writes all its partitions at once; start more workers to scale out", `tasks\.max(\.enforce)?`),
	keys(retriesForEver, `errors\.retry\.(timeout|delay\.max\.ms) max\.retries`),
	keys("failures are always logged", `errors\.log\.(enable|include\.messages)`),
	keys("dead letters always have the __connect.errors headers", `errors\.deadletterqueue\.context\.headers\.enable`),
	keys("a missing DLQ topic gets the brokers' default; create it first to choose", `errors\.deadletterqueue\.topic\.replication\.factor`),
	keys("headers are passed on as bytes", `header\.converter.*`),
	keys("values come from ${NAME} and ${file:PATH}, read at start and on reload", `config\.(providers.*|action\.reload)`),
	keys("export the store to unencrypted PEM files, and name them in ca_file, cert_file and key_file", `.*ssl\.((key|trust)store\..*|key\.password)`),
	keys("it is about reaching a server; if it matters, the connection fails", `.*ssl\.(protocol|enabled\.protocols|cipher\.suites|provider|endpoint\.identification\.algorithm)
		`+consumerPrefix+`?(sasl\..*|ssl\..*|security\.protocol|bootstrap\.servers) (key|value)\.converter\.(schema\.registry\.|basic\.auth\.|bearer\.auth\.).*`),
	keys("it tunes Java's consumer", consumerPrefix+`(max\.poll\..* heartbeat\.interval\.ms partition\.assignment\.strategy enable\.auto\.commit auto\.commit\.interval\.ms
		(send|receive)\.buffer\.bytes|(reconnect|retry)\.backoff\..*|check\.crcs|metrics?\..*|enable\.metrics\.push|default\.api\.timeout\.ms|socket\..*|connections\.max\.idle\.ms
		client\.dns\.lookup|allow\.auto\.create\.topics|group\.(protocol|remote\.assignor)|metadata\.recovery\..*|confluent\.monitoring\..*)`),
	keys("the connector's own kafka settings reach the DLQ too", `(producer|admin)\..*`),
	keys("no licence is needed", `confluent\.(topic|license).*`),
	keys("it is for writing records, or tunes the converter", `(key|value)\.converter\.(schemas\.enable|schemas\.cache\..*|decimal\.format|auto\.register\.schemas|normalize\.schemas
		(key\.|value\.)?subject\.name\.strategy|enhanced\.(avro|protobuf)\.schema\.support|connect\.meta\.data|latest\.compatibility\.strict|max\.schemas\.per\.subject)`),
	keys("Connect does not read it in a sink connector", `(key|value)\.(de)?serializer.* schemas\.enable schema\.registry\.url internal\.(key|value)\.converter.* topic\.creation\..*
		auto\.offset\.reset group\.id (offset|config|status)\.storage\..* offset\.flush\..* plugin\.(path|discovery) listeners rest\..* connector\.client\.config\.override\.policy
		topic\.tracking\..* task\.shutdown\.graceful\.timeout\.ms scheduled\.rebalance\.max\.delay\.ms (_|//|#).* comment description`),
	keys("no transform in the list uses it", `predicates(\..*)?`),
}

// listUnread notes the settings that have no effect, and blocks the config for all others.
func (c *converter) listUnread() {
	groups := slices.Concat(harmless, c.harmless)
	used := c.list("transforms")
	for _, key := range sortedKeys(c.settings) {
		known := slices.IndexFunc(groups, func(group keyGroup) bool { return group.pattern.MatchString(key) })
		isUsed := func(alias string) bool { return strings.HasPrefix(key, "transforms."+alias+".") }
		switch {
		case c.read[key], isWorkersOnly(key) && c.has("consumer.override."+strings.TrimPrefix(key, "consumer.")):
		case known >= 0 && c.fromWorker[key] && !strings.Contains(key, "store."):
			// Each connector of a cluster would repeat these.
		case known >= 0:
			c.note(key, "left out: "+groups[known].reason)
		case strings.HasPrefix(key, "transforms.") && !slices.ContainsFunc(used, isUsed):
			c.note(key, "left out: its transform is not in the list transforms")
		default:
			c.block(key, "is not known; if the connector's manual lacks it too, Connect ignored it, and otherwise carry it over by hand")
		}
	}
}
