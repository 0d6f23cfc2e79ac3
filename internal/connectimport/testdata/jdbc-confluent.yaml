# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   ORDERS_DB_CONNECTION_PASSWORD: the value of connection.password
#   ORDERS_DB_KAFKA_PASSWORD: the password in consumer.override.sasl.jaas.config
#   ORDERS_DB_REGISTRY_PASSWORD: the registry's password, after the colon in basic.auth.user.info
#
# Left out or changed:
#   auto.create: a new column for an array is jsonb, where Connect makes an array; add such a column yourself to keep its type
#   base_types: an infinite date or timestamp of Debezium's is rejected, where Connect writes a huge count; without this step it is written as infinity
#   connection.url: its parameter reWriteBatchedInserts is left out: it tunes Java's driver, or that driver ignores it
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.override.ssl.truststore.location: left out: export the store to unencrypted PEM files, and name them in ca_file, cert_file and key_file
#   consumer.override.ssl.truststore.password: left out: export the store to unencrypted PEM files, and name them in ca_file, cert_file and key_file
#   errors.deadletterqueue.topic.replication.factor: left out: a missing DLQ topic gets the brokers' default; create it first to choose
#   max.retries: left out: an outage is retried until it ends; see delivery.retry.give_up_after
#   tasks.max: left out: a worker writes all its partitions at once; start more workers to scale out
#   value.converter.replace.null.with.default: unset; a null stays null here, where Connect may write the field's default
kafka:
  brokers: ['a.example.com:9093', 'b.example.com:9093']
  sasl:
    mechanism: SCRAM-SHA-512
    username: orders
    password: ${ORDERS_DB_KAFKA_PASSWORD}
  schema_registry:
    url: https://registry.example.com
    username: reader
    password: ${ORDERS_DB_REGISTRY_PASSWORD}
  tls: {}
connectors:
  - name: orders-db
    topics: [orders, refunds]
    group: connect-orders-db
    isolation: read_committed
    key:
      format: avro
    value:
      format: avro
    transforms:
      - base_types: [debezium]
      - base_types: [debezium]
        in: key
    aggregation:
      max_records: 3000
    delivery:
      retry:
        initial: 1m
        max: 1m
    dlq:
      topic: orders.dlq
    sink:
      plugin: postgres
      config:
        url: postgres://db.example.com:5432/shop?sslmode=verify-full&user=shop%20writer
        allow_rounding: true
        create_tables: true
        json_strings: parse
        mode: upsert
        password: ${ORDERS_DB_CONNECTION_PASSWORD}
        primary_key:
          from: key
          fields: [id]
        schema: sales
        table: kafka_{topic}
        timestamp_zone: UTC
        tombstones: delete
        unknown_fields: add_column
