# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# This does not run until each of these is dealt with, and its not_imported step removed:
#   value.converter: bytes cannot be a field; use format: envelope, or decode them with value.format
#
# Set these environment variables:
#   BACKUP_AWS_ACCESS_KEY_ID: the value of aws.access.key.id
#   BACKUP_AWS_SECRET_ACCESS_KEY: the value of aws.secret.access.key
#
# Left out or changed:
#   aws.s3.prefix: a name also has the batch's id and no leading slash; its offset has 20 digits, and its partition no padding
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   file.max.records: an object also closes at max_bytes, when memory is short and at a stop
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: backup
    topics: [orders]
    group: connect-backup
    isolation: read_uncommitted
    value:
      format: bytes
    transforms:
      - not_imported: 'value.converter: bytes cannot be a field; use format: envelope, or decode them with value.format'
      - hoist: value
    aggregation:
      max_bytes: 64MiB
      max_records: 20000
      max_wait: 1m
    delivery:
      guarantee: exactly_once
    sink:
      plugin: s3
      config:
        bucket: backup
        name: kafka/{topic}-{partition}-{first_offset}-{batch_id}.gz
        compression: gzip
        endpoint: http://127.0.0.1:9000
        format: lines
        region: us-east-1
        access_key_id: ${BACKUP_AWS_ACCESS_KEY_ID}
        secret_access_key: ${BACKUP_AWS_SECRET_ACCESS_KEY}
