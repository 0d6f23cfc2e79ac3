apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: orders-lake
spec:
  class: org.apache.iceberg.connect.IcebergSinkConnector
  tasksMax: 2
  config:
    topics: orders
    iceberg.tables: lake.orders
    iceberg.tables.auto-create-enabled: true
    iceberg.tables.auto-create-props.write.parquet.compression-codec: snappy
    iceberg.tables.evolve-schema-enabled: true
    iceberg.tables.default-partition-by: days(ordered_at)
    iceberg.catalog.type: rest
    iceberg.catalog.uri: https://catalog.example.com
    iceberg.catalog.credential: connect:hush
    iceberg.catalog.s3.secret-access-key: ${secrets:lake/s3:secret}
    iceberg.catalog.s3.access-key-id: ${strimzienv:S3_KEY}
    iceberg.control.commit.interval-ms: 60000
    value.converter: org.apache.kafka.connect.json.JsonConverter
    value.converter.schemas.enable: false
