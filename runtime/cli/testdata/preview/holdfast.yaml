kafka:
  sasl: {mechanism: PLAIN, username: shop, password: "${UNSET_KAFKA_PASSWORD}"}
connectors:
  - name: orders
    topics: [order-lines]
    key: {format: string}
    value: {format: json}
    transforms:
      - drop_if: {tombstone: true}
      - mask: [card_number]
    aggregation:
      dedupe: {by: 'headers["event-id"]', window: 1h}
      group_by: [{field: order}]
      close_when: 'value.last == true'
      max_idle: 30s
      max_wait: 10m
      merge: '{order: records[0].value.order, total: sum(records, .value.amount)}'
    dlq: {topic: orders.dlq}
    sink: {plugin: http, config: {url: "${file:absent.txt}"}}
