GO      ?= go
PREFIX  ?= /usr/local
BINDIR   = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))/bin
DIST    ?= dist
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/holdfast-sink/holdfast/internal/version.stamped=$(VERSION)

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SERVERS   ?= kafka kafka-old postgres postgis mysql registry debezium debezium-jdbc s3 iceberg opensearch python chromium promtool prometheus connect-client
WITH      := test/servers/with.sh
# These run on the embedded broker in `make test`, and again on Apache Kafka.
END_TO_END := ./test/e2e ./test/ops ./test/dlq ./test/upgrade ./test/fleet
# These run no concurrent code of ours in their own process, and the race detector would slow them tenfold.
RACE_FREE  := ./aggregation ./delivery/... ./dlq ./test/sim ./test/project
SEEDS     ?= 1000000
FUZZTIME  ?= 30s
FAULTS    ?= 200
CHAOS     ?=
BENCH     ?=

.PHONY: build demo test test-real lint soak mutants fuzz chaos bench install dist clean

build:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/holdfast ./cmd/holdfast-sink-http
	$(GO) run ./examples/demo

# The worker and the plugins that the tests start have the race detector too.
# Go's cache of results does not see those change. `make lint` runs go vet.
test: export HOLDFAST_TEST_BIN = bin/race
test: export GORACE = atexit_sleep_ms=0
test:
	$(GO) build -race -ldflags -w -o bin/race/ ./cmd/holdfast ./cmd/holdfast-sink-file ./cmd/holdfast-sink-http
	$(GO) test -count 1 -vet off -parallel 4 $(RACE_FREE)
	$(GO) test -count 1 -vet off -parallel 4 -race $(filter-out $(shell $(GO) list $(RACE_FREE)),$(shell $(GO) list ./...))

test-real:
	$(WITH) $(SERVERS) -- sh -c '\
		$(GO) test -count 1 -tags real -parallel 4 $(END_TO_END) && \
		$(GO) test -count 1 -tags real -run ^TestReal $(filter-out $(END_TO_END),$(REAL_PACKAGES))'
	$(GO) test -count 1 -run '256MiB|Memory' ./plugins
REAL_PACKAGES = $(sort $(patsubst %/,%,$(dir $(shell grep -rl --include '*_test.go' '^func TestReal' .))))

lint:
	$(GO) vet -tags real,chaos,mutants ./...
	golangci-lint run --build-tags real,chaos,mutants ./...
	$(WITH) python -- sh -c '"$$HOLDFAST_TEST_PYTHON" -m ruff check . $(PYTHON_SINKS) && \
		"$$HOLDFAST_TEST_PYTHON" -m mypy --strict --scripts-are-modules plugins/python/src examples/python-sink $(PYTHON_SINKS)'
PYTHON_SINKS = $(wildcard examples/python-sink/holdfast-sink-*)

soak:
	$(GO) test -count 1 -timeout 0 ./test/sim -seeds $(SEEDS)

mutants:
	$(GO) test -count 1 -tags mutants ./test/mutants

fuzz:
	@grep -ro --include '*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=: read -r file target; do \
		$(GO) test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZTIME) "$${file%/*}" || exit 1; \
	done

chaos:
	$(WITH) postgres s3 iceberg python -- $(GO) test -count 1 -timeout 0 -tags chaos -v ./test/chaos -faults $(FAULTS) $(CHAOS)

bench: export KAFKA_JAVA_OPTS ?= -Xms1g -Xmx1g -XX:+UseParallelGC -XX:-UsePerfData
bench: export KAFKA_EXTRA ?= $(CURDIR)/bench/kafka.properties
bench:
	$(WITH) kafka postgres debezium-jdbc s3 iceberg python -- $(GO) run ./bench $(BENCH)

# The worker finds the plugins beside its own binary.
install: build
	install -d '$(BINDIR)'
	install -m 755 $(addprefix bin/,$(notdir $(wildcard cmd/*))) '$(BINDIR)'

dist:
	mkdir -p '$(DIST)'
	set -e; for platform in $(PLATFORMS); do \
		name=holdfast-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GO) build -trimpath -ldflags '-s -w $(LDFLAGS)' -o "$(DIST)/$$name/" ./cmd/...; \
		cp -R LICENSE README.md docs examples "$(DIST)/$$name/"; \
		tar -cf - plugins/holdfast_sink.proto plugins/python | tar -xf - -C "$(DIST)/$$name"; \
		mkdir "$(DIST)/$$name/sdk"; \
		tar -cf - LICENSE go.mod go.sum $(SDK_FILES) | tar -xf - -C "$(DIST)/$$name/sdk"; \
		tar -C '$(DIST)' --exclude __pycache__ --exclude '.*_cache' -czf "$(DIST)/$$name.tar.gz" "$$name"; \
		rm -r "$(DIST)/$$name"; \
	done
	cd '$(DIST)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) holdfast-$(VERSION)-*.tar.gz > SHA256SUMS
# The source that a plugin in Go builds against, for every platform.
SDK_DIRS = $(shell $(GO) list -deps -f '{{if and .Module .Module.Main}}{{slice .ImportPath (len .Module.Path)}}{{end}}' ./connectors/typed ./plugins/serve ./plugins/sinktest)
SDK_FILES = $(filter-out %_test.go,$(wildcard $(SDK_DIRS:/%=%/*.go)))

clean:
	rm -rf bin dist
