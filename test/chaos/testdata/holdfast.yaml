# Every worker runs this file. Its destinations' addresses are its own taps.
kafka:
  brokers: ${BROKERS}
  client_id: ${WORKER}
  session_timeout: ${SESSION_TIMEOUT}
  rebalance_timeout: 10s
admin:
  listen: ${ADMIN}
plugins:
  dirs: ${PLUGINS}
shutdown_timeout: 8s
# So little that the padded records lie in the spool, and that an outage fills it.
memory_limit: 8MiB
spool: {dir: "${SPOOL}", limit: 8MiB}

x-delivery: &delivery
  timeout: ${WRITE_TIMEOUT}
  retry: {initial: 20ms, max: 500ms}

# Spells follow each other closely, and the default would back off for minutes.
x-restart: &restart {max: 5s}

connectors:
  - name: http-key
    topics: [events]
    aggregation: {max_records: 5, max_wait: 100ms}
    delivery: {<<: *delivery, ordering: key, max_in_flight: 8}
    restart: *restart
    dlq: {topic: http-key.dlq}
    sink:
      plugin: http
      instances: 2
      config: {url: "http://${HTTP_ADDRESS}/http-key"}

  - name: http-partition
    topics: [events]
    start_from: latest
    aggregation: {max_records: 50, max_wait: 200ms}
    delivery: {<<: *delivery, ordering: partition}
    restart: *restart
    dlq: {topic: http-partition.dlq}
    sink:
      plugin: http
      config: {url: "http://${HTTP_ADDRESS}/http-partition"}

  - name: postgres
    topics: [events]
    start_from: latest
    value: {format: json}
    aggregation: {max_records: 100, max_wait: 300ms}
    delivery: {<<: *delivery, guarantee: exactly_once}
    restart: *restart
    dlq: {topic: postgres.dlq}
    sink:
      plugin: postgres
      config:
        url: ${POSTGRES_URL}
        schema: ${RUN}
        table: "events_{partition}"

  - name: s3
    topics: [events]
    value: {format: json}
    aggregation: {max_records: 100, max_wait: 400ms}
    delivery: {<<: *delivery, guarantee: exactly_once}
    dlq: {topic: s3.dlq}
    sink:
      plugin: s3
      config:
        endpoint: http://${S3_ADDRESS}
        bucket: ${HOLDFAST_TEST_S3_BUCKET}
        prefix: ${RUN}
        access_key_id: ${HOLDFAST_TEST_S3_ACCESS_KEY}
        secret_access_key: ${HOLDFAST_TEST_S3_SECRET_KEY}

  - name: file
    topics: [events]
    start_from: latest
    value: {format: json}
    transforms:
      - drop_if: 'value.kind == "noise"'
      - hoist: event
    aggregation:
      max_records: 100
      max_wait: 400ms
      group_by: [{header: region}]
    delivery: {<<: *delivery, guarantee: exactly_once}
    dlq: {topic: file.dlq}
    sink:
      plugin: file
      config:
        dir: ${FILES}
        name: "{header:region}/{partition}/{first_offset}-{batch_id}.{ext}"

  - name: spooled
    topics: [events]
    value: {format: json}
    transforms: &padded
      - insert: {padding: "${PADDING}"}
    aggregation: &slow {max_bytes: 2MiB, max_wait: 3s}
    delivery: {<<: *delivery, guarantee: exactly_once}
    dlq: {topic: spooled.dlq}
    sink:
      plugin: file
      config: {dir: "${SPOOLED_FILES}", compression: gzip}

  - name: iceberg
    topics: [events]
    value: {format: json}
    transforms: *padded
    aggregation: *slow
    delivery: {<<: *delivery, guarantee: exactly_once}
    dlq: {topic: iceberg.dlq}
    sink:
      plugin: iceberg
      config:
        catalog: {url: "http://${CATALOG_ADDRESS}"}
        table: ${NAMESPACE}.events
        create_tables: true
        partition_by: ["bucket(2, seq)"]
        s3:
          endpoint: http://${LAKE_ADDRESS}
          region: us-east-1
          access_key_id: ${HOLDFAST_TEST_S3_ACCESS_KEY}
          secret_access_key: ${HOLDFAST_TEST_S3_SECRET_KEY}
