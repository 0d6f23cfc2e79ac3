# Keeps a PostgreSQL table equal to one that Debezium captures.
#
#   holdfast validate -c examples/debezium-to-postgres.yaml
#   holdfast run -c examples/debezium-to-postgres.yaml
#
# PostgreSQL logs a large value with an update only if it changes. If a captured
# table has values over about 2 KB, run this on the source:
#
#   ALTER TABLE orders REPLICA IDENTITY FULL;
#
# ${NAME:-default} is an environment variable, or the default if it is unset.

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}   # several may stand between commas

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:8083}     # /ui shows the progress

connectors:
  - name: orders-replica
    # Debezium names a topic PREFIX.SCHEMA.TABLE. List more to copy more tables.
    topics: [shop.public.orders]

    # Kafka Connect's JsonConverter wraps each key and value with its schema.
    # That is how a decimal in base64 becomes a numeric column, and a count of
    # microseconds a timestamp. With Debezium's Avro output, use avro.
    key: {format: connect_json}
    value: {format: connect_json}

    transforms:
      # An event holds the row before and after a change. Keep the row after.
      - unwrap_debezium:
          deletes: tombstone   # a delete becomes a null value, which deletes the row
          tombstones: keep     # after compaction, the tombstone is all that is left of a delete
          unavailable: reject  # an event that lacks a large value shows in the DLQ; see the top of this file
          truncates: reject    # a TRUNCATE is not applied; it shows in the DLQ
      # The table is named after the topic, so make that "orders".
      - route_by_regex: {pattern: 'shop\.public\.(.*)', replacement: '$1'}

    delivery:
      # The sink records each batch, in the table holdfast_batches, together with
      # its rows. So neither a replay nor a worker that was frozen can put an old
      # version of a row back.
      guarantee: exactly_once

    # A change that PostgreSQL refuses goes here with the reason, and the rest go
    # on. Its row is stale until the next change, so watch this topic. Remove the
    # line to stop at such a change instead. An outage sends nothing here.
    dlq: {topic: orders-replica.dlq}

    sink:
      plugin: postgres
      config:
        url: ${POSTGRES_URL:-postgres://holdfast@localhost:5432/replica}
        password: ${POSTGRES_PASSWORD:-}   # if it is not in the URL
        schema: ${POSTGRES_SCHEMA:-public}
        table: "{topic}"
        mode: upsert
        primary_key: {from: key}           # Debezium's key is the source's primary key
        create_tables: true                # with the types in the first event's schema
        unknown_fields: add_column         # follows ALTER TABLE ... ADD COLUMN
