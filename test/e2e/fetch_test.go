package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestFetchSettingsTakeEffectOrAreWarnedOf(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	var asked atomic.Bool
	s.kafka.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if r := request.(*kmsg.FetchRequest); r.Rack == "krack" && r.MaxWaitMillis == 70 && r.MinBytes == 2048 {
			asked.Store(true)
		}
		return nil, nil, false
	})
	w := s.start("^  client_rack: krack", "^  fetch: {max_wait: 70ms, max_bytes: 1GiB}", "kafka: {fetch: {min_bytes: 2KiB}}")
	testenv.Eventually(t, "a fetch with the worker's and the connector's settings", asked.Load)
	s.wantText("the log", w.Log(), "kafka.fetch.max_bytes: the connector's memory cuts this to 32 MiB")
	if output, code := w.Command("validate"); code != 0 || !strings.Contains(output, "kafka.fetch.max_bytes: warning: the connector's memory") {
		t.Errorf("validate exited with %d: %s", code, output)
	}
}

func TestValidateReadsTheKerberosFiles(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 0)
	w := harness.NewWorker(t, s.kafka, s.config("kafka: {sasl: {mechanism: GSSAPI, principal: app, keytab: app.keytab, krb5_conf: missing.conf}}"))
	if output, code := w.Command("validate"); code == 0 || !strings.Contains(output, "connectors[0].kafka.sasl: krb5_conf: open /") {
		t.Errorf("validate exited with %d: %s", code, output)
	}
}
