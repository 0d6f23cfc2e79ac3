- key: a
  headers: {event-id: e1}
  value: {order: 1, amount: 0.1, card_number: "4111111111111111"}
- headers: {event-id: e1}
  value: {order: 1, amount: 0.1}
- value: {order: 2, amount: 5}
- value: {order: 1, amount: 0.2, last: true}
- value: null
- value_text: '{"order":'
