# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   HOOKS_API_KEY: the parameter api_key in http.api.url
#   HOOKS_CONNECTION_PASSWORD: the value of connection.password
#   HOOKS_X_API_KEY: the whole value of the header X-Api-Key in headers
#
# Left out or changed:
#   behavior.on.error: a bad record is never discarded; it goes to dlq.topic
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   confluent.license: left out: no licence is needed
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   reporter.result.topic.name: left out: responses are not written to a topic; only records at fault are reported, in dlq.topic
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: hooks
    topics: [orders]
    group: connect-hooks
    isolation: read_uncommitted
    value:
      format: json
    aggregation:
      group_by: [topic]
      max_records: 50
    delivery:
      max_in_flight: 1
    dlq:
      topic: hooks.dlq
    sink:
      plugin: http
      config:
        url: https://api.example.com/in/{topic}?v=2&api_key=${HOOKS_API_KEY}
        auth:
          basic:
            username: "007"
            password: ${HOOKS_CONNECTION_PASSWORD}
        format: json_array
        headers:
          Content-Type: application/json
          X-Api-Key: ${HOOKS_X_API_KEY}
          X-Origin: "café"
        method: POST
        null_values: skip
