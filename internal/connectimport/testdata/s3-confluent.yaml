# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   CLICKS_TO_S3_AWS_ACCESS_KEY_ID: the value of aws.access.key.id
#   CLICKS_TO_S3_AWS_SECRET_ACCESS_KEY: the value of aws.secret.access.key
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   flush.size: an object waits at most max_wait, and also closes at max_bytes, when memory is short and at a stop; its name has the batch's id, and an offset of 20 digits
#   flush.size: changed to 10000000, the limit of max_records
#   name: changed to fit a connector's name; the group keeps the original
#   rotate.schedule.interval.ms: the shortest interval became max_wait, which counts from a buffer's first record by the wall clock
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: clicks_to_S3
    topics_regex: clicks\..*
    group: connect-clicks to S3
    isolation: read_uncommitted
    value:
      format: json
    aggregation:
      max_bytes: 64MiB
      max_records: 10000000
      max_wait: 5m
    delivery:
      guarantee: exactly_once
    sink:
      plugin: s3
      config:
        bucket: lake
        prefix: topics
        name: '{topic}/dt={year}-{month}-{day}/hour={hour}/{topic}+{partition}+{first_offset}+{batch_id}.json.gz'
        compression: gzip
        encryption:
          type: kms
          kms_key_id: alias/lake
        format: lines
        null_values: skip
        part_size: 5242880
        region: eu-west-1
        time_zone: Europe/Paris
        access_key_id: ${CLICKS_TO_S3_AWS_ACCESS_KEY_ID}
        secret_access_key: ${CLICKS_TO_S3_AWS_SECRET_ACCESS_KEY}
