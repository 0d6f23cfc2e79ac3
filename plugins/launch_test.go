package plugins

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestDescribeAndValidate(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		described, _ := options.Describe(reflect.TypeFor[scriptedConfig]())
		want := Description{Name: "scripted", Version: "1.2.3", Summary: "Does as it is told.", Idempotent: true, Env: []string{"TEST_DECLARED_*"}, Options: described}
		got, err := Describe(within(t), Launch{Source: source})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}

		dir := t.TempDir()
		for limit, want := range map[int]string{3: "", 11: "must be at most 10", 7: "does not go with ********"} {
			l := Launch{Source: source, Config: map[string]any{"dir": dir, "limit": limit, "password": password}}
			_, problems, err := Validate(within(t), l)
			if err != nil || (len(problems) == 0) != (want == "") {
				t.Fatalf("limit %d: %v, %v", limit, problems, err)
			}
			if want != "" {
				mentions(t, problems[0], "limit: ", want)
				instance := Start(l)
				_, err := instance.Ready(within(t))
				mentions(t, err, "sink.config.limit: ", want)
				_ = instance.Close(within(t))
			}
		}
		if exists(dir, "opened") {
			t.Error("the destination was touched")
		}
	})
}

func TestWhatIsNotAPluginIsFatal(t *testing.T) {
	for want, path := range map[string]string{
		"without a handshake (exit status 1: no module grpc)": script(t, "echo hello; echo no module grpc >&2; exit 1"),
		"speaks plugin protocol 2":                            script(t, `echo "1|2|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; exec cat`),
		"must end in |grpc":                                   script(t, `echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/s"; exec cat`),
		"must listen on a Unix socket in":                     script(t, `echo "1|1|unix|`+t.TempDir()+`/s|grpc"; exec cat`),
		"no such file":                                        t.TempDir() + "/absent",
	} {
		r := startRig(t, Launch{Source: Binary(path)})
		_, err := r.Ready(within(t))
		mentions(t, err, want, path)
		expect(t, r.do("", ""), wire.Fatal, want)
	}
}

func TestAPluginKilledAsItStartsIsTriedAgain(t *testing.T) {
	once := t.TempDir() + "/once"
	openRig(t, Launch{Source: Binary(script(t, "mkdir '"+once+"' 2>/dev/null && kill -KILL $$; exec '"+self().path+"'"))})
}

func TestAPluginGetsOnlyItsEnvironment(t *testing.T) {
	launches := t.TempDir() + "/launches"
	source := Binary(script(t, "printf x >> '"+launches+"'; exec '"+self().path+"'"))
	expectLaunches := func(want string) {
		t.Helper()
		if got, _ := os.ReadFile(launches); string(got) != want {
			t.Errorf("%d launches, want %d", len(got), len(want))
		}
	}
	openRig(t, Launch{Source: source})
	expectLaunches("x")

	for _, name := range []string{"TEST_DECLARED_A", "TEST_GRANTED", "TEST_GRANTED_NOT", "TEST_PREFIX_B", "KAFKA_PASSWORD", "LC_PAPER"} {
		t.Setenv(name, "set")
	}
	r := openRig(t, Launch{Source: source, Env: []string{"TEST_GRANTED", "TEST_PREFIX_*", "TEST_LITERAL=a=b"}})
	expect(t, r.do("exit", ""), wire.Crashed)
	for name, want := range map[string]string{
		"TEST_DECLARED_A": "=set", "TEST_GRANTED": "=set", "TEST_PREFIX_B": "=set", "LC_PAPER": "=set", "TEST_LITERAL": "=a=b",
		"TEST_GRANTED_NOT": "=", "KAFKA_PASSWORD": "=",
	} {
		if got := r.do("env", name).Message; got != want {
			t.Errorf("%s%s, want %s", name, got, want)
		}
	}
	expectLaunches("x" + "xx" + "x")
}

func TestOutputIsLoggedWithoutSecrets(t *testing.T) {
	r := openRig(t, Launch{Source: self(), Env: []string{"TEST_NOISE=a|banner|with|bars\nand no newline 1"}})
	result := r.do("leak", "")
	expect(t, result, wire.Rejected, "refused ********")
	for _, want := range []string{
		`msg=a|banner|with|bars stream=stdout`, `msg="and no newline 1"`, `msg="printed ********"`,
		`msg="quoted \"********\"" stream=stderr`, `level=ERROR msg=logged with=********`,
	} {
		testenv.Eventually(t, want, func() bool { return strings.Contains(r.log.String(), want) })
	}
	if all := r.log.String() + result.Marks[0].Message + strings.Join(r.Status().Stderr, ""); strings.Contains(all, "hunter") {
		t.Errorf("the password shows in %s", all)
	}
}

func TestALongTemporaryFolder(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	expect(t, openRig(t, Launch{Source: self()}).do("", ""), wire.Delivered)
}

func TestRunByHand(t *testing.T) {
	command := exec.Command(self().path)
	command.Env = []string{"TEST_BY_HAND=1"}
	output, err := command.Output()
	mentions(t, string(output), "holdfast-sink-scripted 1.2.3", "Does as it is told.", "plugins.dirs")
	mentions(t, err, "exit status 2")
}

func TestFindAndDiscover(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	for path, mode := range map[string]os.FileMode{
		first + "/holdfast-sink-http": 0o700, second + "/holdfast-sink-http": 0o700, second + "/holdfast-sink-file": 0o700,
		first + "/holdfast-sink-plain": 0o600, first + "/other": 0o700,
	} {
		if err := os.WriteFile(path, nil, mode); err != nil {
			t.Fatal(err)
		}
	}
	dirs := []string{first, first + "/absent", second}
	if diff := cmp.Diff([]string{"file", "http"}, Discover(dirs)); diff != "" {
		t.Error(diff)
	}
	if path, err := Find("http", dirs); err != nil || path != first+"/holdfast-sink-http" {
		t.Error(path, err)
	}
	for name, want := range map[string][]string{
		"htpp":               {`did you mean "http"?`, first, second, filepath.Base(filepath.Dir(self().path))},
		"holdfast-sink-http": {`did you mean "http"?`},
		"cassandra":          {"plugins.dirs", "file, http"},
		"plain":              {"chmod +x"},
		"x/../other":         {"not a plugin's name"},
	} {
		_, err := Find(name, dirs)
		mentions(t, err, want...)
	}
}
