kafka:
  brokers: ["${KAFKA_BROKER:-localhost:9092}"]
admin:
  listen: off
connectors:
  - name: printed
    topics: ["${TOPIC:-orders}"]
    sink:
      plugin: printer   # the sink in main.go
      config: {prefix: "order "}
