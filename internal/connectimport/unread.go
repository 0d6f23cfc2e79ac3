package connectimport

import "regexp"

var unreadReasons = []struct {
	keys   *regexp.Regexp
	reason string
}{
	{regexp.MustCompile(`^tasks\.max`), "a worker writes all its partitions at once; start more workers to scale out"},
	{regexp.MustCompile(`^errors\.retry\.|max\.retries$|retries$|max\.redeliveries$|^connection\.attempts$`), "an outage is retried until it ends; see delivery.retry.give_up_after"},
	{regexp.MustCompile(`^errors\.log\.`), "failures are always logged"},
	{regexp.MustCompile(`^errors\.deadletterqueue\.context`), "dead letters always have the __connect.errors headers"},
	{regexp.MustCompile(`^errors\.deadletterqueue\.topic\.replication`), "a missing DLQ topic gets the brokers' default; create it first to choose"},
	{regexp.MustCompile(`^header\.converter`), "headers are passed on as bytes"},
	{regexp.MustCompile(`^config\.(providers|action)`), "values come from ${NAME} and ${file:PATH}, read at start and on reload"},
	{regexp.MustCompile(`ssl\.(key|trust)store\.|ssl\.key\.password`), "export the store to unencrypted PEM files, and name them in ca_file, cert_file and key_file"},
	{regexp.MustCompile(`^consumer\..*(fetch|poll)`), "fetching is bounded by memory_limit, and a slow sink does not leave the group"},
	{regexp.MustCompile(`^confluent\.`), "no licence is needed"},
	{regexp.MustCompile(`^reporter\.`), "only records at fault are reported, in dlq.topic"},
	{regexp.MustCompile(`^(transforms|predicates)\.`), "no imported transform uses it"},
}

func (c *converter) listUnread() {
	for _, key := range sortedKeys(c.settings) {
		if c.read[key] {
			continue
		}
		reason := "it has no equivalent, or no effect beside the other settings"
		for _, known := range unreadReasons {
			if known.keys.MatchString(key) {
				reason = known.reason
				break
			}
		}
		c.notes = append(c.notes, Note{key, "left out: " + reason})
	}
}
