package ops

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestAPatchThatRacesAResumeSaysWhatChanged(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 2)
	s.produce(0, "a", "b")
	s.produce(1, "c")
	here, there := s.start(s.connector("c")), s.worker(s.connector("c"))
	s.awaitCommit("c", 0, 2)
	s.awaitCommit("c", 1, 1)
	s.call(here, "PUT /connectors/c/stop", http.StatusNoContent)

	// The other worker joins between the request that sets and the one that removes.
	reached, joined := make(chan struct{}), make(chan struct{})
	s.kafka.Fake.ControlKey(kmsg.OffsetDelete.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.kafka.Fake.DropControl()
		close(reached)
		s.kafka.Fake.SleepControl(func() { <-joined })
		return nil, nil, false
	})
	change := patch(s.offsetOf(0, 1), s.offsetOf(1, nil))
	answered := make(chan string, 1)
	go func() {
		_, body := request(here.Admin, change)
		answered <- body
	}()
	<-reached
	there.Start()
	there.Await("c", "its partitions", owns(2))
	close(joined)
	s.wantText(<-answered, "409", "; changed: "+s.topic+"/0; nothing else has changed")
	s.awaitCommit("c", 1, 1)

	s.call(here, change, http.StatusConflict, "; nothing has changed")
}
