# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   file: nothing is appended to it; each batch becomes a file in the folder beside it; a null value is rejected unless null_values is set, and a struct is written as JSON
#   transforms.named.schema.version: left out: schemas have no version
#   value.converter.replace.null.with.default: unset; a null stays null here, where Connect may write the field's default
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: shaped
    topics: [shop.orders]
    group: connect-shaped
    isolation: read_uncommitted
    key:
      format: string
    value:
      format: connect_json
    transforms:
      - drop_if:
          tombstone: true
      - keep_if:
          topic_matches: shop\..*
      - unwrap_debezium:
          add_fields: [op, source.ts_ms]
          deletes: rewrite
          field_prefix: ""
          tombstones: keep
          truncates: drop
      - drop_fields: [debug, k8s\.pod]
      - rename:
          cust: customer
      - insert_metadata:
          at: timestamp
          offset: offset
      - insert:
          build: "0042"
      - mask:
          card: '****'
        unless:
          has_header: test
      - cast:
          paid: boolean
          total: float64
      - convert_timestamp:
          field: created
          to: timestamp
          unit: seconds
      - copy_to_headers:
          tenant: x-tenant
      - move_to_headers:
          tenant: x-owner
      - insert_headers:
          origin: $${shop}
      - drop_headers: [traceparent]
      - value_to_key: [id]
      - extract: id
        in: key
      - hoist: order.v1
      - flatten:
          delimiter: _
      - set_schema_name: Order
      - route_by_regex:
          pattern: shop\.(?<table>.*)
          replacement: '{table}_$1'
      - route_by_time:
          format: yyyyMM
          topic: '{topic}-{timestamp}'
    sink:
      plugin: file
      config:
        dir: out.d
        format: lines
