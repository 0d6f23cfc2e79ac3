package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// bench is what all scenarios share.
type bench struct {
	options
	brokers  string
	admin    *kadm.Client
	registry *srfake.Registry
	// scratch is removed at the end. cache outlasts it, so that the next
	// benchmark need not link or download again.
	scratch, cache string

	built     map[string]bool
	filled    map[dataset]bool
	expected  map[expectation]tally.Tally
	classpath func() string
	// icebergClasspath has Apache's Iceberg sink and a Kafka Connect that can run it.
	icebergClasspath func() string
}

func (b *bench) open(ctx context.Context) (err error) {
	if b.brokers = os.Getenv("HOLDFAST_TEST_KAFKA"); b.brokers == "" {
		return errors.New("HOLDFAST_TEST_KAFKA is not set; run make bench")
	}
	if _, err := os.Stat(kafkaScript); err != nil {
		return fmt.Errorf("%w; run the benchmark from the repository's root", err)
	}
	if b.cache = os.Getenv("HOLDFAST_CACHE"); b.cache == "" {
		if b.cache, err = os.UserCacheDir(); err != nil {
			return err
		}
		b.cache = filepath.Join(b.cache, "holdfast")
	}
	b.cache = filepath.Join(b.cache, "bench")
	for _, dir := range []*string{&b.cache, &b.bin, &b.work} {
		if *dir != "" {
			if *dir, err = filepath.Abs(*dir); err != nil {
				return err
			}
		}
	}
	b.work = cmp.Or(b.work, b.cache)
	if err := os.MkdirAll(b.work, 0o777); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.work, "holdfast-bench-"); err != nil {
		return err
	}
	// No program that the benchmark starts has any business with a cloud's metadata service.
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		return err
	}
	client, err := b.newClient()
	if err != nil {
		return err
	}
	b.admin, b.registry = kadm.NewClient(client), newRegistry()
	b.built, b.filled, b.expected = map[string]bool{}, map[dataset]bool{}, map[expectation]tally.Tally{}
	b.classpath = sync.OnceValue(func() string { return b.compileConnect(ctx) })
	b.icebergClasspath = sync.OnceValue(func() string { return b.fetchIcebergSink(ctx) })
	if err := client.Ping(ctx); err != nil {
		return fmt.Errorf("HOLDFAST_TEST_KAFKA: %w", err)
	}
	return nil
}

func (b *bench) close() {
	if b.admin != nil {
		b.admin.Close()
		b.registry.Close()
	}
	_ = os.RemoveAll(b.scratch)
}

func (b *bench) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(more, kgo.SeedBrokers(strings.Split(b.brokers, ",")...), kgo.MetadataMinAge(100*time.Millisecond))...)
}

// binary returns the path of a main package's program.
func (t *trial) binary(pkg string) string {
	if t.bin != "" && strings.HasPrefix(pkg, "./cmd/") {
		return must(exec.LookPath(filepath.Join(t.bin, path.Base(pkg))))
	}
	program := filepath.Join(t.cache, path.Base(pkg), path.Base(pkg))
	if !t.built[pkg] {
		must(output(t.ctx, "go", "build", "-buildvcs=false", "-o", program, pkg))
		t.built[pkg] = true
	}
	return program
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, text)
	}
	return strings.TrimSpace(string(text)), nil
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
