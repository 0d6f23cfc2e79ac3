GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/holdfast-sink/holdfast/internal/version.stamped=$(VERSION)

.PHONY: build
build:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...
