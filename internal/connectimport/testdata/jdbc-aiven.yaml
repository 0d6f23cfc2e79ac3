# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   AUDIT_PASSWORD: the password in connection.url, without percent-encoding
#
# Left out or changed:
#   base_types: an infinite date or timestamp of Debezium's is rejected, where Connect writes a huge count; without this step it is written as infinity
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   value.converter: is in the Connect worker's file, so connect_json is assumed; give that file with --worker, or check value.format
#   value.converter.replace.null.with.default: unset; a null stays null here, where Connect may write the field's default
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: audit
    topics: [audit]
    group: connect-audit
    isolation: read_uncommitted
    value:
      format: connect_json
    transforms:
      - base_types: [debezium]
      - keep_fields: [who, what]
    aggregation:
      max_records: 3000
    sink:
      plugin: postgres
      config:
        url: postgres://db.example.com/audit?search_path=logs&sslmode=require&user=audit
        allow_rounding: true
        json_strings: parse
        password: ${AUDIT_PASSWORD}
        primary_key:
          from: kafka
          fields: [__connect_topic, __connect_partition, __connect_offset]
        table: '{topic}'
        timestamp_zone: UTC
        tombstones: reject
