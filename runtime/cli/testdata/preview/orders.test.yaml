x-line: &line {order: 1, card_number: "4111111111111111"}
cases:
  - name: sums an order's lines exactly
    input:
      - value: {<<: *line, amount: 0.1}
      - value: {order: 9007199254740993, amount: 9007199254740993, last: true}
      - key: a
        value: {order: 1, amount: 0.2, last: true}
        timestamp: 2026-03-01T13:00:00+01:00
    output:
      - value: {order: 9007199254740993, total: 9007199254740993}
      - key: a
        value: {total: 0.30, order: 1}
        headers: {holdfast.partial: false, holdfast.count: 2}
        timestamp: 1772366400000
        closed_by: close_when

  - name: closes an order that goes quiet
    input:
      - value: {order: 1, amount: 1}
      - wait: 29s
      - value: {order: 1, amount: 2}
      - wait: 31s
      - value: {order: 1, amount: 4}
    output:
      - {value: {order: 1, total: 3}, closed_by: max_idle, write: 1}
      - {value: {order: 1, total: 4}, closed_by: max_idle, write: 2}

  - name: drops a repeat within the hour
    input:
      - {value: {order: 1, amount: 1}, headers: {event-id: a}}
      - {value: {order: 1, amount: 1}, headers: {event-id: a}, expect: repeat}
      - wait: 59m
      - {value: {order: 1, amount: 1}, headers: {event-id: a}, expect: repeat}
      - wait: 2m
      - {value: {order: 1, amount: 8}, headers: [{event-id: a}, {b: {base64: /w==}}, {b: null}]}
    output:
      - value: {order: 1, total: 1}
      - value: {order: 1, total: 8}
        headers: [{event-id: a}, {b: {base64: /w==}}, {b: null}]

  - name: sets bad records aside
    input:
      - {value: null, key: a, expect: dropped}
      - {value_text: '{"order":', expect: dead_letter, error: not JSON}
      - {value_base64: /wAB, expect: dead_letter}
      - {value: {order: 1, amount: 1}}
      - {value: {order: 1, amount: much}, expect: dead_letter}
    output:
      - value: {order: 1, total: 1}
        headers: {holdfast.partial: true}
