# A Holdfast worker. Check it with `holdfast validate`, and start it with
# `holdfast run`. Any value may use ${ENV}, ${ENV:-default} or ${file:PATH}.

kafka:
  brokers: ["${KAFKA_BROKER:-localhost:9092}"]
  # tls: {}
  # sasl: {mechanism: SCRAM-SHA-512, username: holdfast, password: "${KAFKA_PASSWORD}"}

admin:
  listen: 127.0.0.1:8083   # /ui, /metrics, /healthz, /readyz and the REST API

memory_limit: 256MiB       # for all records held; fetching pauses near it

connectors:
  - name: orders
    topics: [orders]
    value: {format: bytes}   # or string, json, connect_json, avro, protobuf, json_schema

    # A batch goes when it reaches any of these.
    aggregation:
      max_records: 1000
      max_bytes: 4MiB
      max_wait: 500ms

    delivery:
      guarantee: at_least_once   # or exactly_once
      ordering: partition        # or key, or none

    # Records at fault go here. With no DLQ, one of them fails the connector.
    dlq: {topic: orders.dlq}

    # `holdfast plugins` lists the sinks and their options.
    sink:
      plugin: file
      config:
        dir: ./out
        format: lines
