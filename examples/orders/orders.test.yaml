# What the webhook gets for these lines. To check it, with no broker:
#
#   holdfast test -c examples/orders/holdfast.yaml
cases:
  - name: each order is sent with its last line, and its total is exact
    input:
      - value: {order: A, line: 1, of: 2, sku: rope, quantity: 1, price: 0.1}
      - value: {order: B, line: 1, of: 1, sku: oar, quantity: 2, price: 19.99}
      - value: {order: A, line: 2, of: 2, sku: nail, quantity: 1, price: 0.2}
    output:
      - value:
          order: B
          whole: true
          of: 1
          total: 39.98
          lines: [{line: 1, sku: oar, quantity: 2, price: 19.99}]
      - value:
          order: A
          whole: true
          of: 2
          total: 0.3
          lines: [{line: 1, sku: rope, quantity: 1, price: 0.1}, {line: 2, sku: nail, quantity: 1, price: 0.2}]

  - name: a line that is sent twice counts once
    input:
      - value: {order: A, line: 1, of: 2, sku: rope, quantity: 1, price: 5}
      - value: {order: A, line: 1, of: 2, sku: rope, quantity: 1, price: 5}
        expect: repeat
      - value: {order: A, line: 2, of: 2, sku: nail, quantity: 1, price: 1}
    output:
      - value:
          order: A
          whole: true
          of: 2
          total: 6
          lines: [{line: 1, sku: rope, quantity: 1, price: 5}, {line: 2, sku: nail, quantity: 1, price: 1}]

  - name: an order whose last line is late is sent in two parts, neither of them whole
    input:
      - value: {order: A, line: 1, of: 2, sku: rope, quantity: 1, price: 5}
      - wait: 1m
      - value: {order: A, line: 2, of: 2, sku: nail, quantity: 1, price: 1}
    output:
      - closed_by: max_idle
        value: {order: A, whole: false, of: 2, total: 5, lines: [{line: 1, sku: rope, quantity: 1, price: 5}]}
      - closed_by: close_when
        value: {order: A, whole: false, of: 2, total: 1, lines: [{line: 2, sku: nail, quantity: 1, price: 1}]}

  - name: a bad line is a dead letter, and its order is sent without it
    input:
      - value: {order: A, line: 1, of: 2, sku: rope, quantity: 1, price: free}
        expect: dead_letter
      - value: {order: A, line: 2, of: 2, sku: nail, quantity: 1, price: 1}
    output:
      - value: {order: A, whole: false, of: 2, total: 1, lines: [{line: 2, sku: nail, quantity: 1, price: 1}]}

  - name: a line that cannot be placed is a dead letter
    input:
      - value: {order: A, of: 2, sku: rope, quantity: 1, price: 5}
        expect: dead_letter
      - value: {line: 1, of: 2, sku: nail, quantity: 1, price: 1}
        expect: dead_letter
      - value: {order: B, line: 1, of: 1000000000, sku: oar, quantity: 1, price: 1}
        expect: dead_letter
    output: []
