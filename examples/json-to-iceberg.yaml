# Appends JSON events to an Iceberg table, each exactly once, partitioned by the
# day on which they happened. The table is made, and gains columns, as they come.
#
#   holdfast validate -c examples/json-to-iceberg.yaml
#   holdfast run -c examples/json-to-iceberg.yaml
#
# ${NAME:-default} is an environment variable, or the default if it is unset.

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}   # several may stand between commas

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:8083}     # /ui shows the progress

# Batches that outgrow memory lie here, so files can be large. Allow about 2.5GiB
# for each partition.
spool: {dir: "${SPOOL_DIR:-spool}", limit: 20GiB}

connectors:
  - name: orders-lake
    topics: [orders]
    value: {format: json}   # such as {"id": 7, "ordered_at": "2024-02-29T23:59:59Z", "total": 12.5}

    # If ordered_at is a number of milliseconds, add this before the first run:
    # transforms: [{convert_timestamp: {field: ordered_at, to: timestamp}}]

    aggregation:
      # A batch is committed at the first of these. A stop leaves a large one to be fetched again.
      file_size: 128MiB
      max_wait: ${MAX_WAIT:-5m}

    delivery:
      guarantee: exactly_once
      timeout: 2m

    # A record that does not fit the table goes here with the reason.
    dlq: {topic: orders-lake.dlq}

    sink:
      plugin: iceberg
      config:
        catalog:
          url: ${ICEBERG_URL:-http://localhost:8181}
          auth:
            bearer_token: ${ICEBERG_TOKEN:-}
        table: ${ICEBERG_TABLE:-lake.orders}

        # A column keeps the type of its first batch: if every total there is whole, a later
        # 12.5 is rejected. Create the table yourself where that matters.
        create_tables: true
        partition_by: [day(ordered_at)]
        metadata: true               # adds _topic, _kafka_partition, _offset, _timestamp and _key
        unknown_fields: add_column
        tombstones: ignore           # a tombstone has no row to store

        # Without these, the catalog's settings apply, and then the usual AWS profiles and roles.
        s3:
          endpoint: ${S3_ENDPOINT:-}
          access_key_id: ${S3_ACCESS_KEY:-}
          secret_access_key: ${S3_SECRET_KEY:-}
