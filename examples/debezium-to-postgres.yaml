# Keeps PostgreSQL tables equal to those that Debezium captures. See docs/sinks/mirror.md.
#
#   holdfast run -c examples/debezium-to-postgres.yaml
#
# Give the source these, or it leaves out TRUNCATE and sends a column's default for a NULL:
#
#   skipped.operations=none
#   value.converter=org.apache.kafka.connect.json.JsonConverter
#   value.converter.replace.null.with.default=false

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:8083}

connectors:
  - name: shop-replica
    topics_regex: 'shop\..*'          # the source's topic.prefix
    dlq: {topic: shop-replica.dlq}    # for a change that PostgreSQL refuses
    sink:
      plugin: postgres
      config:
        url: ${POSTGRES_URL:-postgres://holdfast@localhost:5432/replica}
        password: ${POSTGRES_PASSWORD:-}
        schema: ${POSTGRES_SCHEMA:-public}
        mode: mirror
