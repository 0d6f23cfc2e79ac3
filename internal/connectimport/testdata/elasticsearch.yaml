# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   PRODUCTS_SEARCH_CONNECTION_PASSWORD: the value of connection.password
#
# Left out or changed:
#   base_types: an infinite date or timestamp of Debezium's is rejected, where Connect writes a huge count; without this step it is written as infinity
#   bootstrap.servers: is in the Connect worker's file; give that with --worker, or set kafka.brokers or KAFKA_BROKERS, and any kafka.tls and kafka.sasl
#   consumer.auto.offset.reset: an offset that the log no longer has fails the connector, where Connect skips on; see offset_out_of_range
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   key.ignore: documents get higher versions than Connect's, so after a move back Connect cannot change them; reindex then
#   type.name: left out: indexes no longer have types
#   value.converter.replace.null.with.default: unset; a null stays null here, where Connect may write the field's default
kafka:
  brokers: ['${KAFKA_BROKERS:-localhost:9092}']
connectors:
  - name: products-search
    topics: [products]
    group: connect-products-search
    isolation: read_uncommitted
    key:
      format: string
    value:
      format: connect_json
    transforms:
      - base_types: [debezium, times, decimals]
    aggregation:
      max_records: 2000
      max_wait: 200ms
    sink:
      plugin: opensearch
      config:
        urls: ['https://search-1:9200', 'https://search-2:9200']
        auth:
          basic:
            username: connect
            password: ${PRODUCTS_SEARCH_CONNECTION_PASSWORD}
        id: key
        tombstones: delete
