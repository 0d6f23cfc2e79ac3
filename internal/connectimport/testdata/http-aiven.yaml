# Imported from Kafka Connect. Stop the connector there before starting this one: they share a group.
#
# Set these environment variables:
#   EVENTS_KAFKA_CLIENTSECRET: the clientSecret in sasl.jaas.config
#   EVENTS_OAUTH2_CLIENT_SECRET: the value of oauth2.client.secret
#
# Left out or changed:
#   consumer.isolation.level: unset, so aborted transactions are delivered, as by Connect; remove isolation to leave them out
#   errors.retry.timeout: unset, but an outage is retried until it ends; see delivery.retry.give_up_after
#   group.id: left out: Connect does not read it in a sink connector
kafka:
  brokers: ['kafka.example.com:9093']
  sasl:
    mechanism: OAUTHBEARER
    client_id: sinks
    client_secret: ${EVENTS_KAFKA_CLIENTSECRET}
    extensions:
      logicalCluster: one
    scopes: [kafka]
    token_url: https://login.example.com/token
  tls: {}
connectors:
  - name: events
    topics: [events]
    group: connect-events
    start_from: latest
    offset_out_of_range: latest
    isolation: read_uncommitted
    value:
      format: string
    aggregation:
      batch:
        max_records: 1
      max_records: 500
      merge: '"[" + join(map(records, .value), ",") + "]"'
    delivery:
      max_in_flight: 1
      timeout: 1m30s
    sink:
      plugin: http
      config:
        url: https://api.example.com/events
        auth:
          oauth2:
            client_id: events
            client_secret: ${EVENTS_OAUTH2_CLIENT_SECRET}
            token_url: https://login.example.com/token
        format: text
        headers:
          Content-Type: application/json
        null_values: reject
