# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   AUDIT_PASSWORD: the password in connection.url, without percent-encoding
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   value.converter: is in the Connect worker's file; JsonConverter is assumed, so check value.format
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: audit
    topics: [audit]
    group: connect-audit
    value:
      format: connect_json
    transforms:
      - keep_fields: [who, what]
    sink:
      plugin: postgres
      config:
        url: postgres://db.example.com/audit?search_path=logs&sslmode=require&user=audit
        password: ${AUDIT_PASSWORD}
        primary_key:
          from: kafka
          fields: [__connect_topic, __connect_partition, __connect_offset]
        table: '{topic}'
        tombstones: reject
