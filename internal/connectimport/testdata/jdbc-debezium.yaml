# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   DB_USER: as it was for Connect
#   INVENTORY_PASSWORD: the value of ${file:/run/secrets/db.properties:password}
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   connection.password: its config provider has no equivalent, so the value comes from the environment
#   quote.identifiers: names of tables and columns are used exactly, not folded to lower case; rename any that have capitals
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: inventory
    topics: [shop.public.customers]
    group: connect-inventory
    key:
      format: connect_json
    value:
      format: connect_json
    transforms:
      - unwrap_debezium:
          deletes: tombstone
          tombstones: keep
          truncates: drop
      - route_by_regex:
          pattern: (.*)\.(.*)
          replacement: '{1}_{2}'
      - route_by_regex:
          pattern: (.*)\.(.*)
          replacement: '{1}_{2}'
    sink:
      plugin: postgres
      config:
        url: postgres://db.example.com/copy?user=${DB_USER}
        create_tables: true
        mode: upsert
        password: ${INVENTORY_PASSWORD}
        primary_key:
          from: key
        table: '{topic}'
        tombstones: delete
        unknown_fields: add_column
