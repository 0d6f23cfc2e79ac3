# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   errors.tolerance: a bad record is never discarded; it goes to dlq.topic
#   file: nothing is appended to it; each batch becomes a file in the folder beside it; a null value is rejected unless null_values is set, and a struct is written as JSON
#   tasks.max: left out: a worker writes all its partitions at once; start more workers to scale out
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: local-file-sink
    topics: [orders]
    group: connect-local-file-sink
    isolation: read_uncommitted
    value:
      format: string
    dlq:
      topic: local-file-sink.dlq
    sink:
      plugin: file
      config:
        dir: /var/tmp/orders.txt.d
        format: lines
