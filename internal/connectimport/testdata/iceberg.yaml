# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   ORDERS_LAKE_CATALOG_CLIENT_ID: what is before the colon in iceberg.catalog.credential
#   ORDERS_LAKE_CATALOG_CLIENT_SECRET: what is after the colon in iceberg.catalog.credential
#   ORDERS_LAKE_SECRET: the value of ${secrets:lake/s3:secret}
#   S3_KEY: as it was for Connect
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   connector.class: Connect commits offsets before their files reach the table, so stop it only once the table has all that its group has committed
#   connector.class: a number is never taken for a time; add convert_timestamp where Connect filled a date or time column from one
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   iceberg.catalog.s3.secret-access-key: its config provider has no equivalent, so the value comes from the environment
#   iceberg.control.commit.interval-ms: each batch is a commit, and it also closes at max_bytes, when memory is short and at a stop
#   tasks.max: left out: a worker writes all its partitions at once; start more workers to scale out
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: orders-lake
    topics: [orders]
    group: connect-orders-lake
    isolation: read_uncommitted
    value:
      format: json
    aggregation:
      max_bytes: 64MiB
      max_records: 10000000
      max_wait: 1m
    delivery:
      guarantee: exactly_once
    sink:
      plugin: iceberg
      config:
        catalog:
          url: https://catalog.example.com
          auth:
            oauth2:
              client_id: ${ORDERS_LAKE_CATALOG_CLIENT_ID}
              client_secret: ${ORDERS_LAKE_CATALOG_CLIENT_SECRET}
        create_tables: true
        partition_by: [day(ordered_at)]
        s3:
          access_key_id: ${S3_KEY}
          secret_access_key: ${ORDERS_LAKE_SECRET}
        table: lake.orders
        table_properties:
          write.parquet.compression-codec: snappy
        tombstones: ignore
        truncate_times: true
        unknown_fields: add_column
        widen_columns: true
