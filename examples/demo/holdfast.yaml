# The config that `make demo` runs. The demo sets the variables.
kafka:
  brokers: ["${DEMO_BROKER:-localhost:9092}"]
admin:
  listen: ${DEMO_ADMIN:-127.0.0.1:8083}
log:
  level: error
connectors:
  - name: orders
    topics: [orders]
    commit_interval: 100ms
    value: {format: json}
    aggregation:
      max_records: 5
      max_wait: 1h   # so that the demo can show a buffer holding the offset
    dlq: {topic: orders.dlq}
    sink:
      plugin: http
      config:
        url: ${DEMO_SHOP:-http://localhost:8080/orders}
        format: lines
