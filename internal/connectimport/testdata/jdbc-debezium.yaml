# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   DB_USER: as it was for Connect
#   INVENTORY_PASSWORD: the value of ${file:/run/secrets/db.properties:password}
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   connection.password: its config provider has no equivalent, so the value comes from the environment
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   schema.evolution: a new column gets another type for arrays, points, JSON, hstore, intervals, bits, timetz, xml and unbounded decimals; for the source's own types, use mode: mirror
#   unwrap_debezium.unavailable: Debezium's stand-in for a large value that did not change leaves its column as it is, where Connect overwrites it; with no row to keep it from, as after a change of key, the record is rejected, so set dlq.topic, or use mode: mirror
#   value.converter.replace.null.with.default: unset; a null stays null here, where Connect may write the field's default
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: inventory
    topics: [shop.public.customers]
    group: connect-inventory
    isolation: read_uncommitted
    key:
      format: connect_json
    value:
      format: connect_json
    transforms:
      - set: replace(topic, ".", "_")
        in: topic
      - unwrap_debezium:
          deletes: tombstone
          tombstones: keep
          truncates: drop
          unavailable: omit
    aggregation:
      max_records: 500
    sink:
      plugin: postgres
      config:
        url: postgres://db.example.com/copy?user=${DB_USER}
        allow_rounding: true
        create_tables: true
        identifiers: lower
        json_strings: parse
        mode: upsert
        password: ${INVENTORY_PASSWORD}
        primary_key:
          from: key
        table: '{topic}'
        tombstones: delete
        unknown_fields: add_column
