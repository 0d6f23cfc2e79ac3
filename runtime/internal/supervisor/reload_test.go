package supervisor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
)

func TestRecipeFollowsWhatACAFileHolds(t *testing.T) {
	trust := &config.TLS{CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	for name, kafka := range map[string]config.Kafka{
		"kafka":    {TLS: trust},
		"registry": {SchemaRegistry: &config.SchemaRegistry{TLS: trust}},
	} {
		with := func(pem string) runInputs {
			if err := os.WriteFile(trust.CAFile, []byte(pem), 0o600); err != nil {
				t.Fatal(err)
			}
			return new(Supervisor).runInputsOf(&config.Config{Kafka: kafka}, config.Connector{})
		}
		first := with("old")
		if !first.same(with("old")) {
			t.Errorf("%s: writing the same authorities again would restart a connector", name)
		}
		if first.same(with("new")) {
			t.Errorf("%s: new authorities would restart no connector", name)
		}
	}
}
