//go:build real

package kafka

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const saslSession = 4 * time.Second

const secureProperties = `
listeners=PLAINTEXT://127.0.0.1:@PORT@,CONTROLLER://127.0.0.1:@CONTROLLER_PORT@,SSL://127.0.0.1:@PORT1@,MUTUAL://127.0.0.1:@PORT2@,SASL_SSL://127.0.0.1:@PORT3@,SASL_PLAINTEXT://127.0.0.1:@PORT4@
advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,SSL://127.0.0.1:@PORT1@,MUTUAL://127.0.0.1:@PORT2@,SASL_SSL://127.0.0.1:@PORT3@,SASL_PLAINTEXT://127.0.0.1:@PORT4@
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,MUTUAL:SSL,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT
num.network.threads=1
ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.truststore.type=PEM
ssl.truststore.location=%s
listener.name.mutual.ssl.client.auth=required
connections.max.reauth.ms=%d
listener.name.sasl_ssl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="hunter2" user_limited="hunter2";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-256,OAUTHBEARER,GSSAPI
listener.name.sasl_plaintext.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required isInitiator=false useKeyTab=true storeKey=true keyTab="%s" principal="kafka/127.0.0.1@HOLDFAST.TEST";
sasl.kerberos.service.name=kafka
sasl.kerberos.principal.to.local.rules=RULE:[1:$1],RULE:[2:$1]
listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:worker;User:CN=worker
`

// unsignedToken is a token for the broker's built-in validator, which checks claims and no signature.
func unsignedToken(life time.Duration) string {
	claims := fmt.Sprintf(`{"sub":"worker","iat":%d,"exp":%d}`, time.Now().Add(-time.Hour).Unix(), time.Now().Add(life).Unix())
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(claims)) + "."
}

func TestRealSecurity(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	brokerPEM, workerPEM, strangerPEM, realm := selfSigned(t, "broker"), selfSigned(t, "worker"), selfSigned(t, "worker"), startKDC(t)
	properties := fmt.Sprintf(secureProperties, brokerPEM, workerPEM, saslSession.Milliseconds(), realm.keytab("kafka/127.0.0.1", ""))
	addrs := listeners(t, startKafka(t, properties, "KAFKA_NODES=1", "JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf="+realm.conf), 1)
	plain, ssl, mutual, saslSSL, saslPlain := addrs["PORT"], addrs["PORT1"], addrs["PORT2"], addrs["PORT3"], addrs["PORT4"]

	k := testenv.KafkaAt(t, plain)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		_, err := k.Admin().AlterUserSCRAMs(testContext(t), nil, []kadm.UpsertSCRAM{{User: "worker", Mechanism: mechanism, Iterations: 4096, Password: "hunter2"}})
		must(t, err)
	}
	k.AwaitChanges()
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, unsignedToken(time.Hour))
	}))
	defer tokens.Close()
	trust := &config.TLS{CAFile: brokerPEM}
	tokenFile := func(life time.Duration) *config.SASL {
		return &config.SASL{Mechanism: "OAUTHBEARER", TokenFile: writeFile(t, unsignedToken(life)+"\n"), Extensions: map[string]string{"team": "a"}}
	}

	tryLogins(t, map[string]login{
		"plain text to TLS":    {addr: ssl, fatal: "expects TLS"},
		"TLS to plain text":    {addr: plain, tls: trust, fatal: "expects plain text"},
		"unknown authority":    {addr: ssl, tls: &config.TLS{CAFile: strangerPEM}, fatal: "not trusted"},
		"wrong server name":    {addr: ssl, tls: &config.TLS{CAFile: brokerPEM, ServerName: "other"}, fatal: "server_name"},
		"no certificate":       {addr: mutual, tls: trust, fatal: "cert_file"},
		"unknown certificate":  {addr: mutual, tls: &config.TLS{CAFile: brokerPEM, CertFile: strangerPEM, KeyFile: strangerPEM}, fatal: "cert_file"},
		"no SASL":              {addr: saslSSL, tls: trust, fatal: "requires SASL"},
		"SASL where none is":   {addr: plain, sasl: password("PLAIN", "worker", "hunter2"), fatal: "does not use SASL"},
		"other mechanism":      {addr: saslPlain, sasl: password("PLAIN", "worker", "hunter2"), fatal: "SCRAM-SHA-256"},
		"wrong PLAIN password": {addr: saslSSL, tls: trust, sasl: password("PLAIN", "worker", "hunter22"), fatal: "wrong username or password"},
		"wrong SCRAM password": {addr: saslPlain, sasl: password("SCRAM-SHA-256", "worker", "hunter22"), fatal: "wrong username or password"},
		"expired token":        {addr: saslPlain, sasl: tokenFile(-time.Minute), fatal: "refused the OAUTHBEARER token"},
		"wrong client secret": {addr: saslPlain, fatal: "client_secret",
			sasl: &config.SASL{Mechanism: "OAUTHBEARER", TokenURL: tokens.URL, ClientID: "id", ClientSecret: "hunter22"}},
	})
	t.Run("sessions expire", func(t *testing.T) {
		outliveSessions(t, k, map[string]login{
			"TLS":           {addr: ssl, tls: trust},
			"mutual TLS":    {addr: mutual, tls: &config.TLS{CAFile: brokerPEM, CertFile: workerPEM, KeyFile: workerPEM}},
			"PLAIN":         {addr: saslSSL, tls: trust, sasl: password("PLAIN", "worker", "hunter2")},
			"SCRAM-SHA-512": {addr: saslSSL, tls: trust, sasl: password("SCRAM-SHA-512", "worker", "hunter2")},
			"SCRAM-SHA-256": {addr: saslPlain, sasl: password("SCRAM-SHA-256", "worker", "hunter2")},
			"GSSAPI":        {addr: saslPlain, sasl: realm.withKeytab("worker/brief", realm.keytab("worker/brief", "-maxlife 4s"))},
			"token_file":    {addr: saslPlain, sasl: tokenFile(time.Hour)},
			"token_url":     {addr: saslPlain, sasl: &config.SASL{Mechanism: "OAUTHBEARER", TokenURL: tokens.URL, ClientID: "id", ClientSecret: "hunter2"}},
		})
	})
	t.Run("Kerberos", func(t *testing.T) { kerberosLogins(t, realm, saslPlain) })
	t.Run("tickets expire", func(t *testing.T) { ticketsExpire(t, realm, saslPlain) })
	t.Run("ACLs", func(t *testing.T) {
		grantOneByOne(t, k, login{addr: saslSSL, tls: trust, sasl: password("PLAIN", "limited", "hunter2")}.client(t))
	})
}

// outliveSessions produces, reads and commits, with no retries, for longer than a SASL session.
func outliveSessions(t *testing.T, k *testenv.Cluster, logins map[string]login) {
	var steps []func(int)
	for name, l := range logins {
		c, topic := l.client(t), k.Topic(1)
		m := startMember(t, c, GroupConfig{Name: name, Topics: []string{topic}})
		held := m.await(1)[partitionOf(topic, 0)]
		r := startReader(t, c, roomy)
		r.Add(held)
		steps = append(steps, func(i int) {
			must(t, c.Produce(t.Context(), topic, 0, []Message{{Value: fmt.Appendf(nil, "0:%d:", i)}})...)
			r.read(1, i, 1)
			must(t, m.tryCommit(t.Context(), held, int64(i+1), ""))
		})
	}
	for i, end := 0, time.Now().Add(saslSession*3/2); time.Now().Before(end); i++ {
		for _, step := range steps {
			step(i)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// grantOneByOne shows that each missing ACL is named, and that the documented ones are enough.
func grantOneByOne(t *testing.T, k *testenv.Cluster, c *Client) {
	topic, dlq, group, ctx := k.Topic(1), k.Name("dlq"), k.Name("group"), testContext(t)
	fill(k, topic, 1, 0, 1)
	grant := func(acl *kadm.ACLBuilder, operation kadm.ACLOperation) {
		_, err := k.Admin().CreateACLs(ctx, acl.Allow("User:limited").ResourcePatternType(kadm.ACLPatternLiteral).Operations(operation))
		must(t, err)
		k.AwaitChanges()
	}
	cfg := GroupConfig{Name: group, Topics: []string{topic}}
	wantFatal(t, startMember(t, c, cfg).result(t), fmt.Sprintf("on topic %q", topic))
	grant(kadm.NewACLs().Topics(topic), kadm.OpDescribe)
	wantFatal(t, startMember(t, c, cfg).result(t), fmt.Sprintf("Read on group %q", group))
	grant(kadm.NewACLs().Groups(group), kadm.OpRead)
	m := startMember(t, c, cfg)
	held := m.await(1)[partitionOf(topic, 0)]
	r := startReader(t, c, roomy)
	r.Add(held)
	wantFatal(t, r.result(t), fmt.Sprintf("Read on topic %q", topic))
	wantFatal(t, m.tryCommit(ctx, held, 1, ""), fmt.Sprintf("Read on topic %q", topic))
	grant(kadm.NewACLs().Topics(topic), kadm.OpRead)
	r = startReader(t, c, roomy)
	r.Add(held)
	r.read(1, 0, 1)
	m.commit(held, 1, "")
	must(t, m.stop())
	wantFatal(t, c.AlterGroupOffsets(ctx, group, nil, []TopicPartition{held.TopicPartition}), "Delete on group")

	wantFatal(t, c.Produce(ctx, topic, 0, []Message{{}})[0], fmt.Sprintf("Write on topic %q", topic))
	grant(kadm.NewACLs().Topics(dlq), kadm.OpWrite)
	wantFatal(t, c.CreateTopic(ctx, dlq, nil), "grant this user Create")
	grant(kadm.NewACLs().Topics(dlq), kadm.OpCreate)
	must(t, c.CreateTopic(ctx, dlq, nil))
	must(t, c.Produce(ctx, dlq, 0, []Message{{}})...)
}
