# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   BACKUP_AWS_ACCESS_KEY_ID: the value of aws.access.key.id
#   BACKUP_AWS_SECRET_ACCESS_KEY: the value of aws.secret.access.key
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   format.output.type: objects are JSON lines with each record's topic, partition, offset, timestamp, key, headers and value; check what reads them
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: backup
    topics: [orders]
    group: connect-backup
    value:
      format: bytes
    aggregation:
      max_bytes: 64MiB
      max_records: 20000
      max_wait: 10m
    sink:
      plugin: s3
      config:
        bucket: backup
        prefix: kafka
        name: '{topic}-{partition}-{first_offset}-{batch_id}.{ext}'
        compression: gzip
        endpoint: http://127.0.0.1:9000
        format: envelope
        access_key_id: ${BACKUP_AWS_ACCESS_KEY_ID}
        secret_access_key: ${BACKUP_AWS_SECRET_ACCESS_KEY}
