# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_ACCESS_KEY: the value of camel.component.aws2-s3.access-key
#   CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_SECRET_KEY: the value of camel.component.aws2-s3.secret-key
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   camel.aggregation.timeout: became max_wait, which counts from a buffer's first record, not from its latest
#   camel.sink.endpoint.keyName: left out: it has no equivalent, or no effect beside the other settings
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: camel-s3
    topics: [orders]
    group: connect-camel-s3
    value:
      format: string
    aggregation:
      max_records: 5
      max_wait: 5s
    sink:
      plugin: s3
      config:
        bucket: archive
        region: eu-west-1
        access_key_id: ${CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_ACCESS_KEY}
        secret_access_key: ${CAMEL_S3_CAMEL_COMPONENT_AWS2_S3_SECRET_KEY}
