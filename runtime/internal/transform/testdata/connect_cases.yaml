# Each case runs its records through Connect's transforms and through ours. A
# record is a name from the table, or else the JSON of a value with no schema.
# The outcomes must be the same, but for the records under "differs": those give
# our value, or "error:" and part of the message, and must not match Connect.
# docs/transforms.md lists each such difference.

schemas:
  order: &order
    type: struct
    name: shop.Order
    fields:
      - {field: id, type: int64}
      - {field: name, type: string}
      - {field: qty, type: int32}
      - {field: price, type: double}
      - {field: paid, type: boolean}
      - {field: digits, type: string}
      - {field: note, type: string, optional: true}
      - {field: tags, type: array, items: {type: string}}
      - field: address
        type: struct
        optional: true
        fields:
          - {field: zip, type: string}
          - {field: geo, type: struct, fields: [{field: lat, type: float}]}
  logical: &logical
    type: struct
    fields:
      - {field: at, type: int64, name: org.apache.kafka.connect.data.Timestamp}
      - {field: day, type: int32, name: org.apache.kafka.connect.data.Date}
      - {field: clock, type: int32, name: org.apache.kafka.connect.data.Time}
      - {field: total, type: bytes, name: org.apache.kafka.connect.data.Decimal, parameters: {scale: "2"}}
      - {field: blob, type: bytes}
      - {field: millis, type: int64, optional: true}
      - {field: text, type: string}
  row: &row
    - {field: id, type: int64}
    - {field: city, type: string, optional: true}
  event: &event
    type: struct
    name: db.public.users.Envelope
    fields:
      - {field: before, type: struct, optional: true, name: db.public.users.Value, fields: *row}
      - {field: after, type: struct, optional: true, name: db.public.users.Value, fields: *row}
      - field: source
        type: struct
        fields: [{field: table, type: string}, {field: ts_ms, type: int64}, {field: lsn, type: int64, optional: true}]
      - {field: transaction, type: struct, optional: true, fields: [{field: id, type: string}]}
      - {field: op, type: string}
      - {field: ts_ms, type: int64, optional: true}

records:
  plain:
    key: '{"id":7,"shard":"a"}'
    value: &value '{"id":9007199254740993,"name":"Zoë \"Z\"","qty":3,"price":19.99,"paid":true,"digits":"0012","note":null,"tags":["a","b"],"address":{"zip":"0150","geo":{"lat":1.5}}}'
    headers: [[trace, t1], [region, eu], [trace, t2], [empty, ""], [void, null]]
  typed:
    key: '{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"shard","type":"string"}]},"payload":{"id":7,"shard":"a"}}'
    value: *value
    schema: *order
  sparse:
    value: '{"id":-1,"name":"","qty":0,"price":1e10,"paid":false,"digits":"-0","note":"n","tags":[],"address":null}'
    schema: *order
  logical:
    value: '{"at":1709251199123,"day":19782,"clock":86399123,"total":"MDk=","blob":"AQID","millis":1709251199123,"text":"29/02/2024 23:59"}'
    schema: *logical
  defaulted:
    value: '{"a":null}'
    schema: {type: struct, fields: [{field: a, type: string, optional: true, default: x}]}
  with_map:
    value: '{"m":{"k":1}}'
    schema: {type: struct, fields: [{field: m, type: map, keys: {type: string}, values: {type: int32}}]}
  line: {value: '"a line"', schema: {type: string}}
  number: {value: '65', schema: {type: int16, optional: true}}
  tombstone: {key: '{"id":7}'}
  timeless: {value: '{}', timestamp: -1}
  new_year: {value: '{}', timestamp: 1735603200000}
  dotted_topic: {value: '{}', topic: shop.public.users}
  created: {schema: *event, value: &created '{"before":null,"after":{"id":1,"city":"Oslo"},"source":{"table":"users","ts_ms":5,"lsn":9007199254740993},"transaction":{"id":"t7"},"op":"c","ts_ms":6}'}
  updated: {schema: *event, value: '{"before":{"id":1,"city":"Oslo"},"after":{"id":1,"city":null},"source":{"table":"users","ts_ms":7,"lsn":null},"transaction":null,"op":"u","ts_ms":8}'}
  deleted: {schema: *event, key: '{"id":1}', value: '{"before":{"id":1,"city":"Bern"},"after":null,"source":{"table":"users","ts_ms":9,"lsn":3},"transaction":null,"op":"d","ts_ms":10}'}
  truncated: {schema: *event, value: '{"before":null,"after":null,"source":{"table":"users","ts_ms":9,"lsn":4},"transaction":null,"op":"t","ts_ms":10}'}
  created_plain: {value: *created}

cases:
  rename:
    connect: {type: ReplaceField$Value, renames: "name:qty,qty:name,id:order_id,absent:x"}
    steps: {rename: {name: qty, qty: name, id: order_id, absent: x}}
    records: [plain, typed, sparse, tombstone, '{}', '"text"', '[1]']
  rename onto a field:
    connect: {type: ReplaceField$Value, renames: "id:qty"}
    steps: {rename: {id: qty}}
    records: [typed]
    differs: {plain: "error: would overwrite qty"}
  rename in the key:
    connect: {type: ReplaceField$Key, renames: "id:k"}
    steps: {rename: {id: k}, in: key}
    records: [plain, typed, sparse, tombstone]
  drop fields:
    connect: {type: ReplaceField$Value, exclude: "id,note,address,absent,a.b"}
    steps: {drop_fields: [id, note, address, absent, 'a\.b']}
    records: [plain, typed, sparse, logical, tombstone, '{"id":1}', '{"a.b":1,"a":{"b":2}}', '{"\u0069d":1,"x":2}']
    differs: {defaulted: '{"a":null}'}
  keep fields:
    connect: {type: ReplaceField$Value, include: "note,id,address,absent"}
    steps: {keep_fields: [note, id, address, absent]}
    records: [plain, typed, sparse, tombstone, '{"x":1}']
  insert:
    connect: {type: InsertField$Value, static.field: origin, static.value: "7", topic.field: t, partition.field: p, offset.field: o}
    steps: [{insert_metadata: {t: topic}}, {insert_metadata: {p: partition}}, {insert_metadata: {o: offset}}, {insert: {origin: "7"}}]
    records: [plain, typed, tombstone, '{}', '{"origin":[1],"p":null}', '7']
  insert over a field:
    connect: {type: InsertField$Value, static.field: a, static.value: v}
    steps: {insert: {a: v}}
    differs: {defaulted: '{"a":"v"}'}
  insert the time with a schema:
    connect: {type: InsertField$Value, timestamp.field: ts}
    steps: {insert_metadata: {ts: timestamp}}
    records: [typed]
  insert the time without one:
    connect: {type: InsertField$Value, timestamp.field: ts}
    steps: {insert_metadata: {ts: timestamp_ms}}
    records: [plain]
    differs: {timeless: '{"ts":null}'}
  mask:
    connect: {type: MaskField$Value, fields: "id,name,price,paid,note,tags"}
    steps: {mask: [id, name, price, paid, note, tags]}
    records: [plain, typed, sparse, '{"id":{"a":1},"name":1,"price":2.5,"paid":"x","note":true,"tags":null}']
    differs: {tombstone: null, '{"id":5}': '{"id":0}'}
  mask logical types:
    connect: {type: MaskField$Value, fields: "at,day,clock,millis"}
    steps: {mask: [at, day, clock, millis]}
    records: [logical]
  mask a struct:
    connect: [{type: ReplaceField$Value, include: address}, {type: MaskField$Value, fields: address}]
    steps: [{keep_fields: [address]}, {mask: [address]}]
    records: [plain, sparse]
    differs: {typed: '{"address":{"zip":"","geo":{"lat":0.0}}}'}
  mask with a replacement:
    connect: {type: MaskField$Value, fields: "id,name,price,note", replacement: "-1"}
    steps: {mask: {id: -1, name: -1, price: -1, note: -1}}
    records: [plain, typed, sparse]
  mask with a replacement that does not fit:
    connect: {type: MaskField$Value, fields: qty, replacement: "***"}
    steps: {mask: {qty: "***"}}
    records: [plain, typed, '{"qty":true}', '{"qty":[]}', '{"qty":"x"}']
  cast fields:
    connect: {type: Cast$Value, spec: "id:string,qty:float32,price:string,paid:int8,digits:int16,note:string"}
    steps: {cast: {id: string, qty: float32, price: string, paid: int8, digits: int16, note: string}}
    records: [plain, typed, sparse, tombstone]
    differs: {'{"id":1}': '{"id":"1"}'}
  cast logical types to numbers:
    connect: {type: Cast$Value, spec: "at:int64,day:int32,clock:int32,total:float64"}
    steps: {cast: {at: int64, day: int32, clock: int32, total: float64}}
    records: [logical]
  cast logical types to strings:
    connect: {type: Cast$Value, spec: "at:string,day:string,total:string,blob:string"}
    steps: {cast: {at: string, day: string, total: string, blob: string}}
    records: [logical]
  cast a time to a string:
    connect: [{type: Cast$Value, spec: "clock:string"}, {type: ExtractField$Value, field: clock}]
    steps: [{cast: {clock: string}}, {extract: clock}]
    differs: {logical: '"23:59:59.123"'}
  cast to int8:
    connect: {type: Cast$Value, spec: int8}
    steps: {cast: int8}
    records: [number, line, tombstone, '127', '-128', '"+5"', '"128"', '""', '3.0', '1e2', 'true', '{}', '[1]']
    differs: {'128': "error: out of range", '-129': "error: out of range", '1.5': "error: has a fraction"}
  cast to int64:
    connect: {type: Cast$Value, spec: int64}
    steps: {cast: int64}
    records: ['"9223372036854775807"', '"-9223372036854775808"', '"9223372036854775808"', '9007199254740993', '"0x10"']
    differs: {'1e19': "error: out of range", '"3.0"': '3'}
  cast to float64:
    connect: {type: Cast$Value, spec: float64}
    steps: {cast: float64}
    records: [number, '0.1', '" 2.5 "', '"1e-7"', '"NaN"', '"-Infinity"', '9007199254740992', '1e300', '12345678', '"x"', 'false']
    differs: {'9007199254740993': "error: lose digits", '"1e999"': "error: out of range", '"1e-999"': "error: out of range"}
  cast to float32:
    connect: {type: Cast$Value, spec: float32}
    steps: {cast: float32}
    records: ['3.14159265358979', '16777216', '0.001', '0.0001']
    differs: {'16777217': "error: lose digits", '1e39': "error: out of range"}
  cast to boolean:
    connect: {type: Cast$Value, spec: boolean}
    steps: {cast: boolean}
    records: ['0', '1', '-7', '"TRUE"', '"false"', 'true', '"0"']
    differs: {'"yes"': "error: not true, false", '0.5': "error: not true, false", '"1"': 'true'}
  cast to string:
    connect: {type: Cast$Value, spec: string}
    steps: {cast: string}
    records: [number, line, '1.5', '-3', 'true', '""']
    differs: {'1.50': '"1.50"'}
  extract:
    connect: {type: ExtractField$Value, field: address}
    steps: {extract: address}
    records: [plain, typed, sparse, logical, tombstone, '{"address":null}', '{"address":""}', '1']
    differs: {'{}': "error: no field address"}
  extract a nested field:
    connect: {type: ExtractField$Value, field: address.geo.lat, field.syntax.version: V2}
    steps: {extract: address.geo.lat}
    records: [plain, '{"address":null}']
  extract from the key:
    connect: {type: ExtractField$Key, field: id}
    steps: {extract: id, in: key}
    records: [plain, typed, sparse, tombstone]
  hoist:
    connect: {type: HoistField$Value, field: a.b}
    steps: {hoist: a.b}
    records: [plain, typed, line, number, tombstone, '""']
  flatten:
    connect: {type: Flatten$Value, delimiter: _}
    steps: {flatten: {delimiter: _}}
    records: [plain, typed, sparse, logical, tombstone, '{}', '{"a":{"b\n":null,"c":[{"d":1}]}}', '"x"']
    differs:
      '{"a":{},"b":1}': '{"a":{},"b":1}'
      '{"a_b":1,"a":{"b":2}}': 'error: would be named "a_b"'
      with_map: '{"m":{"k":1}}'
  flatten by default:
    connect: {type: Flatten$Value}
    steps: {flatten: null}
    records: [plain, typed]
  value to key:
    connect: {type: ValueToKey, fields: "note,id,address"}
    steps: {value_to_key: [note, id, address]}
    records: [plain, typed, sparse, logical, tombstone]
    differs: {'{"id":1}': "error: no field note"}
  set the schema's name:
    connect: {type: SetSchemaMetadata$Value, schema.name: x.Y}
    steps: {set_schema_name: x.Y}
    records: [plain, typed, tombstone]
    differs: {line: '"a line"'}

  format every letter:
    connect: {type: TimestampConverter$Value, target.type: string, format: &letters "G yyyy yy y YYYY YY M MM MMM MMMM LLL w ww W D DDD d dd F E EEEE u a H HH k K h hh m mm s ss SSS z zzzz Z X XXX 'at o''clock' é\""}
    steps: {convert_timestamp: {to: string, format: *letters}}
    records: ['0', '-1', '1709251199123', '1735603200000', '1735430400000', '1735344000000', '1609459200000', '1640995200000',
      '1672531200000', '1719835200007', '1722729600000', '951782400000', '253402200000000', tombstone, 'true', '1.5']
    differs: {'-20000000000000': '"AD 1336 36 1336 1336 36 3 03 Mar March Mar 12 12 4 83 083 23 23 4 Fri Friday 5 PM 12 12 12 0 12 12 26 26 40 40 000 UTC Coordinated Universal Time +0000 Z Z at o''clock é\""'}
  parse an offset:
    connect: {type: TimestampConverter$Value, target.type: unix, format: "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"}
    steps: {convert_timestamp: {to: unix, format: "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"}}
    records: ['"2024-02-29T23:59:59.123Z"', '"2024-02-29T23:59:59.123+05:30"', '"1969-1-2T3:04:05.006-08:00"', '"soon"', '""']
    differs:
      '"2024-02-30T00:00:00.000Z"': "error: not a real time"
      '"2024-02-29T23:59:59.123Z or so"': "error: not a real time"
      '"2024-02-29T23:59:59.123456Z"': '1709251199123'
      '"2024-02-29T23:59:59Z"': '1709251199000'
  parse adjacent numbers:
    connect: {type: TimestampConverter$Value, target.type: unix, format: yyyyMMddHHmmssSSS, unix.precision: microseconds}
    steps: {convert_timestamp: {to: unix, format: yyyyMMddHHmmssSSS, unit: microseconds}}
    records: ['"20240229235959123"', '"2024"', '17000']
  parse words:
    connect: {type: TimestampConverter$Value, target.type: unix, format: "EEE, d MMM yy h:mm a z", unix.precision: seconds}
    steps: {convert_timestamp: {to: unix, format: "EEE, d MMM yy h:mm a z", unit: seconds}}
    records: ['"Thu, 29 Feb 24 12:05 AM GMT"', '"thursday, 29 FEBRUARY 2024 12:05 pm UTC"', '"Fri,  5 Jan 24 1:05 PM GMT+01:00"', '"Fri, 5 Jan 24 1:05 PM -0330"']
    differs: {'"Fri, 5 Jan 24 1:05 PM CST"': "error: not a real time"}
  seconds before 1970:
    connect: {type: TimestampConverter$Value, target.type: unix, format: "yyyy.SSS", unix.precision: seconds}
    steps: {convert_timestamp: {to: unix, format: "yyyy.SSS", unit: seconds}}
    records: ['"1970.500"']
    differs: {'"1969.500"': '-31536000'}
  parse the day of the year:
    connect: {type: TimestampConverter$Value, target.type: unix, format: yyyy.DDD kk}
    steps: {convert_timestamp: {to: unix, format: yyyy.DDD kk}}
    records: ['"2024.366 24"', '"2023.060 01"']
  convert typed fields:
    connect:
      - {type: TimestampConverter$Value, field: at, target.type: unix, unix.precision: seconds}
      - {type: TimestampConverter$Value, field: day, target.type: Timestamp}
      - {type: TimestampConverter$Value, field: clock, target.type: string, format: "HH:mm"}
      - {type: TimestampConverter$Value, field: millis, target.type: Time}
      - {type: TimestampConverter$Value, field: text, target.type: Date, format: "dd/MM/yyyy HH:mm"}
    steps:
      - convert_timestamp: {field: at, to: unix, unit: seconds}
      - convert_timestamp: {field: day, to: timestamp}
      - convert_timestamp: {field: clock, to: string, format: "HH:mm"}
      - convert_timestamp: {field: millis, to: time}
      - convert_timestamp: {field: text, to: date, format: "dd/MM/yyyy HH:mm"}
    records: [logical, typed, tombstone]
  convert through a timestamp:
    connect:
      - {type: TimestampConverter$Value, field: t, target.type: Timestamp, format: dd/MM/yyyy}
      - {type: TimestampConverter$Value, field: t, target.type: string, format: yyyy-MM}
    steps:
      - convert_timestamp: {field: t, to: timestamp, format: dd/MM/yyyy}
      - convert_timestamp: {field: t, to: string, format: yyyy-MM}
    records: ['{"t":"29/02/2024"}', '{"t":1709251199123}', '{"t":null}']
    differs: {'{}': '{}'}

  insert and drop headers:
    connect: [{type: DropHeaders, headers: "trace,absent"}, {type: InsertHeader, header: region, value.literal: us east}]
    steps: [{drop_headers: [trace, absent]}, {insert_headers: {region: us east}}]
    records: [plain, typed, tombstone]
  insert a header that looks like a number:
    connect: {type: InsertHeader, header: h, value.literal: "007"}
    steps: {insert_headers: {h: "007"}}
    differs: {'{}': '{}'}
  copy to headers:
    connect: {type: HeaderFrom$Value, operation: copy, fields: "id,name,note,paid,price", headers: "i,n,trace,p,q"}
    steps: {copy_to_headers: {id: i, name: n, note: trace, paid: p, price: q}}
    records: [plain, typed]
    differs: {tombstone: null, '{}': '{}'}
  move to headers:
    connect: {type: HeaderFrom$Key, operation: move, fields: shard, headers: s}
    steps: {move_to_headers: {shard: s}, in: key}
    records: [plain, typed]
  route by regex:
    connect: {type: RegexRouter, regex: '(?<db>\w+)\.public\.(.*)|rder', replacement: '$2_${db}_$10\$-$0'}
    steps: {route_by_regex: {pattern: '(?<db>\w+)\.public\.(.*)|rder', replacement: '$2_{db}_$10\$-$0'}}
    records: [dotted_topic, plain]
  route by time:
    connect: {type: TimestampRouter}
    steps: {route_by_time: {}}
    records: [plain, tombstone, timeless]
  route by the week's year:
    connect: {type: TimestampRouter, topic.format: 'x-${timestamp}.${topic}', timestamp.format: YYYYww}
    steps: {route_by_time: {topic: 'x-{timestamp}.{topic}', format: YYYYww}}
    records: [plain, new_year]
  filter everything:
    connect: {type: Filter}
    steps: {drop_if: true}
    records: [plain]
  filter tombstones:
    connect: {type: Filter, predicate: {type: RecordIsTombstone}}
    steps: {drop_if: {tombstone: true}}
    records: [plain, tombstone, 'null', '""', '{}']
  filter by header:
    connect: {type: Filter, predicate: {type: HasHeaderKey, name: void}, negate: true}
    steps: {keep_if: {has_header: void}}
    records: [plain, typed]
  when the topic matches:
    connect:
      - {type: HoistField$Value, field: a, predicate: {type: TopicNameMatches, pattern: 'order|shop.*'}}
      - {type: HoistField$Value, field: b, predicate: {type: TopicNameMatches, pattern: 'order|shop.*'}, negate: true}
    steps: [{hoist: a, when: {topic_matches: 'order|shop.*'}}, {hoist: b, unless: {topic_matches: 'order|shop.*'}}]
    records: [dotted_topic, new_year]

  debezium by default:
    connect: {type: &unwrap io.debezium.transforms.ExtractNewRecordState}
    steps: {unwrap_debezium: {}}
    records: [created, updated, deleted, tombstone, typed, plain]
    differs: {truncated: "error: was truncated", created_plain: '{"id":1,"city":"Oslo"}'}
  debezium drops:
    connect: {type: *unwrap, delete.tombstone.handling.mode: drop}
    steps: {unwrap_debezium: {deletes: drop, truncates: drop}}
    records: [created, deleted, tombstone, truncated]
  debezium rewrites:
    connect: {type: *unwrap, delete.tombstone.handling.mode: rewrite, add.fields: "op,table,source.ts_ms,ts_ms,lsn:position"}
    steps: {unwrap_debezium: {deletes: rewrite, add_fields: [op, table, source.ts_ms, ts_ms, "lsn:position"]}}
    records: [created, updated, deleted, tombstone]
  debezium adds headers:
    connect: {type: *unwrap, delete.tombstone.handling.mode: rewrite-with-tombstone, add.headers: op, add.headers.prefix: x-}
    steps: {unwrap_debezium: {deletes: rewrite, tombstones: keep, add_headers: [op], header_prefix: x-}}
    records: [created, deleted, tombstone]
  debezium routes:
    connect: {type: *unwrap, route.by.field: city, add.fields: transaction.id, add.fields.prefix: "", add.headers: table}
    steps: {unwrap_debezium: {route_by_field: city, add_fields: [transaction.id], field_prefix: "", add_headers: [table]}}
    records: [created, deleted, updated]
  debezium turns deletes into tombstones:
    connect: {type: *unwrap, delete.tombstone.handling.mode: delete-to-tombstone}
    steps: {unwrap_debezium: {deletes: tombstone, tombstones: drop}}
    records: [created, deleted, tombstone]
