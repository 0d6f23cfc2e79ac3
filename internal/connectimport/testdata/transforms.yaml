# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Left out or changed:
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   file: nothing is appended to it; each batch becomes a file in the folder beside it; a null value is rejected unless null_values is set, and a struct is written as JSON
#   transforms.cast.type: a value that Connect would alter is rejected, a number keeps its spelling as a string, and an absent field stays absent
#   transforms.fields.type: a rename onto a name that the record has rejects it
#   transforms.flat.type: an empty object is kept, and two fields that would share a name reject their record
#   transforms.header.type: an absent field gives no header
#   transforms.id.type: a record with no schema that lacks the field is rejected, where Connect takes a null
#   transforms.key.type: a record with no schema that lacks the field is rejected, where Connect takes a null
#   transforms.mask.type: an absent field stays absent
#   transforms.named.schema.version: left out: schemas have no version
#   transforms.origin.type: the text is not respelt, so 007 stays 007
#   transforms.stamp.type: an inserted field is optional, and a record with no timestamp gets a null
#   transforms.time.type: digits finer than a millisecond are kept, YYYY is read as the calendar's year, and a date that does not exist is rejected
#   unwrap_debezium.unavailable: Debezium's stand-in for a large value that did not change is written as data, as by Connect; REPLICA IDENTITY FULL at the source prevents it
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
          unavailable: keep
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
