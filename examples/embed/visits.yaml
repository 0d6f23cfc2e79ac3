# Turns rows such as "ada@example.com,/pricing" into one record for each visit,
# with the parts that this program adds.
kafka:
  brokers: ["${KAFKA_BROKER:-localhost:9092}"]
admin:
  listen: ${ADMIN_LISTEN:-off}
connectors:
  - name: visits
    topics: ["${TOPIC:-page-views}"]
    value:
      format: csv                    # format.go
      config: {columns: [user, page]}
    transforms:
      - pseudonymize:                # transform.go
          field: user
          key: ${PSEUDONYM_KEY:-only-for-trials}
    aggregation:
      group_by: [{field: user}]
      close_when: 'value.page == "/logout"'
      max_idle: 30s
      strategy: tally                # strategy.go
      config: {count: page, keep: [user]}
    dlq: {topic: visits.dlq}
    sink:
      plugin: printer                # main.go
      config: {prefix: "visit "}
