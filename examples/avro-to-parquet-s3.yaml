# Archives Avro events on S3 as Parquet, each exactly once, in hourly folders:
#
#   s3://lake/events/clicks/kafka_date=2024-02-29/kafka_hour=23/0-...parquet
#
#   holdfast validate -c examples/avro-to-parquet-s3.yaml
#   holdfast run -c examples/avro-to-parquet-s3.yaml
#
# ${NAME:-default} is an environment variable, or the default if it is unset.

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}   # several may stand between commas
  schema_registry:
    url: ${SCHEMA_REGISTRY_URL:-http://localhost:8081}

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:8083}     # /ui shows the progress

# Batches that outgrow memory lie here, so objects can be large. Allow about 2.5GiB
# for each partition.
spool: {dir: "${SPOOL_DIR:-spool}", limit: 20GiB}

connectors:
  - name: clicks-archive
    topics: [clicks]

    # Each record names its schema in the registry, and the Parquet columns and
    # their types come from that. A new version of it starts a new object.
    value: {format: avro}

    aggregation:
      # A batch is written at the first of these. It needs no group_by, which would
      # close batches early under exactly-once: the sink's name keeps hours apart.
      file_size: 128MiB
      max_wait: ${MAX_WAIT:-10m}

    delivery:
      # After a crash the same records get the same name, so none is stored twice.
      guarantee: exactly_once
      timeout: 2m   # for one part of an upload

    # A record that is not Avro, or does not fit Parquet, goes here with the reason.
    dlq: {topic: clicks-archive.dlq}

    sink:
      plugin: s3
      config:
        bucket: ${S3_BUCKET:-lake}   # it must exist
        prefix: ${S3_PREFIX:-events}
        region: ${S3_REGION:-us-east-1}
        endpoint: ${S3_ENDPOINT:-}   # for a store other than Amazon's: http://localhost:8333
        # Without these two, the usual AWS profiles and roles apply.
        access_key_id: ${S3_ACCESS_KEY:-}
        secret_access_key: ${S3_SECRET_KEY:-}

        # Times are each record's Kafka timestamp in UTC, so a late event lands in its own hour.
        # Query engines make a column of each folder, so these have names that no field has.
        name: "{topic}/kafka_date={date}/kafka_hour={hour}/{partition}-{first_offset}-{batch_id}.{ext}"
        format: parquet
        compression: zstd
        null_values: skip            # a tombstone has no row to store
        parquet:
          types: portable            # only the types that every query engine reads
          metadata: true             # adds _topic, _partition, _offset, _timestamp and _key
