# Merges order lines into whole orders, and posts each order to a webhook.
#
#   holdfast test -c examples/orders/holdfast.yaml   # runs orders.test.yaml, with no broker
#   holdfast run -c examples/orders/holdfast.yaml
#
# A line is keyed by its order, so that an order stays in one partition:
#
#   {"order": "A-1", "line": 1, "of": 2, "sku": "rope", "quantity": 3, "price": 0.10}
#
# ${NAME:-default} is an environment variable, or the default if it is unset.

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}   # several may stand between commas

admin:
  listen: ${ADMIN_LISTEN:-127.0.0.1:8083}     # /ui shows the progress

connectors:
  - name: orders
    topics: [order-lines]
    value: {format: json}

    aggregation:
      # A line that the shop sends twice is counted once. One with no order or no
      # number fails this expression, and so is not taken for a repeat of another.
      dedupe: {by: 'value.order + "/" + string(int(value.line))', window: 1h}

      # Each order has a buffer. It closes with the order's last line or, if that
      # never comes, after half a minute without a line.
      group_by: [{expr: value.order}]
      close_when: value.line == value.of
      max_idle: 30s

      # A stop, a rebalance or a lack of memory also closes a buffer, and the
      # order's other lines then follow as a second result. A worker does not
      # always know that it has only the rest of an order, so "whole" asks the
      # lines themselves. A receiver keeps the lines of an order that is not
      # whole, by their numbers, until it has as many as "of".
      strategy: merge
      merge: |
        {
          order: records[0].value.order,
          whole: sort(map(records, .value.line)) == 1..records[0].value.of,
          of: records[0].value.of,
          total: sum(records, .value.price * .value.quantity),
          lines: map(records, {line: .value.line, sku: .value.sku, quantity: .value.quantity, price: .value.price})
        }

    # A line that breaks an expression goes here alone, and its order is sent
    # without it. If the webhook refuses an order, all its lines go here.
    # holdfast dlq replay merges them again.
    dlq: {topic: orders.dlq}

    sink:
      plugin: http
      config:
        url: ${WEBHOOK_URL:-http://localhost:8080/orders}
        format: json                           # one order a request
        header_templates:
          X-Order-Whole: "{field:whole}"
          X-Closed-By: "{header:holdfast.closed_by}"
