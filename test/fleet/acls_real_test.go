//go:build real

package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const guardedProperties = `
listeners=PLAINTEXT://127.0.0.1:@PORT@,CONTROLLER://127.0.0.1:@CONTROLLER_PORT@,SASL_PLAINTEXT://127.0.0.1:@PORT1@
advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,SASL_PLAINTEXT://127.0.0.1:@PORT1@
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
listener.name.sasl_plaintext.sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_u="hunter2";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
`

// guardedBroker is a broker of one test's own. The user u may do only what it is granted.
type guardedBroker struct {
	*testing.T
	dir string
}

func startGuardedBroker(t *testing.T) guardedBroker {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	b, properties := guardedBroker{t, t.TempDir()}, filepath.Join(t.TempDir(), "extra.properties")
	if err := os.WriteFile(properties, []byte(guardedProperties), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.script("stop", b.dir) })
	b.script("start", b.dir, properties)
	return b
}

func (b guardedBroker) script(args ...string) {
	command := exec.Command(filepath.Join(testenv.Root(), "test", "servers", "kafka.sh"), args...)
	command.Env = append(os.Environ(), "KAFKA_PORT=", "KAFKA_NODES=1")
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
}

func (b guardedBroker) words(file string) []string {
	text, err := os.ReadFile(filepath.Join(b.dir, "1", file))
	if err != nil {
		b.Fatal(err)
	}
	return strings.Fields(string(text))
}

func (b guardedBroker) at(port string) *testenv.Cluster {
	for _, word := range b.words("ports") {
		if number, found := strings.CutPrefix(word, port+"="); found {
			return testenv.KafkaAt(b.T, "127.0.0.1:"+number)
		}
	}
	b.Fatalf("the broker has no %s", port)
	return nil
}

func (b guardedBroker) kill() {
	pid, err := strconv.Atoi(b.words("pid")[0])
	if err == nil {
		err = syscall.Kill(pid, syscall.SIGKILL)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func (s *scene) grant(acl *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
	if _, err := s.kafka.Admin().CreateACLs(s.Context(), acl.Allow("User:u").ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)); err != nil {
		s.Fatal(err)
	}
	s.kafka.AwaitChanges()
}

func TestRealAFleetNeedsOnlyTheDocumentedACLsAndOutlastsItsBroker(t *testing.T) {
	t.Parallel()
	broker := startGuardedBroker(t)
	s := sceneOn(t, broker.at("PORT"))
	s.grant(kadm.NewACLs().Topics(s.topic).Groups(s.group), kadm.OpRead)
	s.grant(kadm.NewACLs().Topics(s.dlq), kadm.OpWrite, kadm.OpCreate)
	start := func(worker string) *harness.Worker {
		return harness.Start(t, broker.at("PORT1"), "  sasl: {mechanism: PLAIN, username: u, password: hunter2}\n"+s.config(worker), "./cmd/holdfast-sink-http")
	}
	a, b := start("a"), start("b")
	s.produceToAll()
	s.awaitAllDelivered()
	s.run(a, "pause c", 1, "missing ACL", s.fleetTopic())

	s.grant(kadm.NewACLs().Topics(s.fleetTopic()), kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate)
	whole := func(f status.Fleet) bool {
		return f.Error == "" && len(f.Workers) == 2 && f.Workers[0].AgeSeconds+f.Workers[1].AgeSeconds < 2
	}
	s.awaitFleet(a, "the fleet to form", whole)
	s.run(a, "pause c", 0, "a: paused", "b: paused")
	s.produceToAll()

	broker.kill()
	b.Kill()
	b.Start()
	s.awaitFleet(a, "the outage to show", func(f status.Fleet) bool { return f.Error != "" })
	broker.script("restart", broker.dir, "1")
	b.Await("c", "both to be back, and paused", func(c status.Connector) bool { return everywhere(status.Paused, 2)(c) && sharedBy(2)(c) })
	if lines := s.http.Lines(); len(slices.Compact(slices.Sorted(slices.Values(lines)))) > partitions {
		t.Fatalf("delivered while paused: %q", lines)
	}
	s.awaitFleet(a, "the fleet to recover alone", whole)
	s.run(a, "resume c", 0, "a: resumed", "b: resumed")
	s.awaitAllDelivered()
}
