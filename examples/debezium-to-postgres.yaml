# Keeps PostgreSQL tables equal to those that Debezium captures. See docs/sinks/mirror.md.
#
#   holdfast run -c examples/debezium-to-postgres.yaml
#
# Give the source skipped.operations=none, or it leaves out TRUNCATE, and
# value.converter.replace.null.with.default=false, or it sends a default for a NULL.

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
