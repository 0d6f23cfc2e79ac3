# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_ACCESS_KEY: the value of camel.component.aws2-s3.access-key
#   CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_SECRET_KEY: the value of camel.component.aws2-s3.secret-key
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   camel.sink.endpoint.keyName: its time is in UTC unless time_zone is set, and its seconds are zeros
#   connector.class: a record's headers, such as CamelHeader.*, never steer the sink, and are not sent
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: camel-s3
    topics: [orders]
    group: connect-camel-s3
    isolation: read_uncommitted
    value:
      format: string
    transforms:
      - set: now()
        in: key
      - set_timestamp: {}
        in: key
      - drop_if:
          tombstone: true
    aggregation:
      batch:
        max_records: 1
      max_idle: 5s
      max_records: 5
      merge:
        form: join
        separator: "\n"
    sink:
      plugin: s3
      config:
        bucket: archive
        name: '{year}{month}{day}-{batch_id}'
        format: raw
        region: eu-west-1
        access_key_id: ${CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_ACCESS_KEY}
        secret_access_key: ${CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_SECRET_KEY}
