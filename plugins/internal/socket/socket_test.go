package socket

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pair returns a started client, and the plugin's end with nothing reading it.
func pair(t *testing.T) (*Client, *conn) {
	client, file, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fd, _ := syscall.Dup(int(file.Fd()))
	theirs, err := open(fd)
	if err != nil {
		t.Fatal(err)
	}
	client.Start()
	t.Cleanup(func() {
		client.Close()
		_ = theirs.socket.Close()
	})
	return client, theirs
}

// echo fails a request of odd length, with the request as its reason.
func echo(_ context.Context, request *[]byte) (proto.Message, error) {
	defer pool.Put(request)
	value := new(wrapperspb.BytesValue)
	if err := proto.Unmarshal(*request, value); err != nil {
		return nil, err
	} else if len(value.Value)%2 == 1 {
		return nil, errors.New(string(value.Value))
	}
	return value, nil
}

func call(ctx context.Context, c *Client, request []byte) ([]byte, error) {
	var response wrapperspb.BytesValue
	err := c.Call(ctx, wrapperspb.Bytes(request), &response)
	return response.Value, err
}

func TestEachCallGetsItsOwnAnswer(t *testing.T) {
	client, theirs := pair(t)
	go serve(theirs, echo)
	var callers sync.WaitGroup
	for seed := range byte(32) {
		callers.Go(func() {
			source := rand.NewChaCha8([32]byte{seed})
			random := rand.New(source)
			for range 10 {
				// The largest are more than the socket holds, so they are written in parts.
				request := make([]byte, random.IntN(1<<random.IntN(20)))
				_, _ = source.Read(request)
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(5) == 0 {
					go cancel()
				}
				got, err := call(ctx, client, request)
				if err != nil {
					got = []byte(err.Error())
				}
				if !errors.Is(err, context.Canceled) && (!bytes.Equal(got, request) || (err != nil) != (len(request)%2 == 1)) {
					t.Errorf("seed %d: %d bytes came back as %d, failed: %t", seed, len(request), len(got), err != nil)
				}
				cancel()
			}
		})
	}
	callers.Wait()
	client.mu.Lock() // the late answer to a cancelled call may still arrive
	defer client.mu.Unlock()
	if len(client.waiting) > 0 {
		t.Errorf("%d calls are remembered", len(client.waiting))
	}
}

func TestACancelledCallDoesNotWaitForAFullSocket(t *testing.T) {
	client, theirs := pair(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_ = theirs.raw.Read(func(fd uintptr) bool {
			n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			return n > 0
		})
		cancel()
	}()
	if _, err := call(ctx, client, make([]byte, 4<<20)); !errors.Is(err, context.Canceled) || errors.Is(err, ErrNotSent) {
		t.Fatal(err)
	}

	told := make(chan struct{})
	go serve(theirs, func(ctx context.Context, request *[]byte) (proto.Message, error) {
		if len(*request) > 1<<20 {
			<-ctx.Done()
			close(told)
		}
		return echo(ctx, request)
	})
	<-told
	if got, err := call(t.Context(), client, []byte("ok")); string(got) != "ok" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func unhex(text string) []byte {
	data, _ := hex.DecodeString(text)
	return data
}

// answerWith expects the first call, of "hi", and sends those bytes.
func answerWith(t *testing.T, theirs *conn, answer string) {
	want := unhex("04000000" + "01" + "0100000000000000" + "0a026869")
	got := make([]byte, len(want))
	if _, err := io.ReadFull(theirs.socket, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the request is %x, %v", got, err)
	}
	_, _ = theirs.socket.Write(unhex(answer))
	_ = theirs.socket.Close()
}

func TestMessagesAreLaidOutAsDocumented(t *testing.T) {
	const forNobody = "00000000" + "03" + "0900000000000000"
	client, theirs := pair(t)
	go answerWith(t, theirs, forNobody+"04000000"+"03"+"0100000000000000"+"0a026f6b")
	if got, err := call(t.Context(), client, []byte("hi")); string(got) != "ok" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}

	client, theirs = pair(t)
	go answerWith(t, theirs, "02000000"+"04"+"0100000000000000"+"6e6f")
	if _, err := call(t.Context(), client, []byte("hi")); err == nil || err.Error() != "no" {
		t.Errorf("got %v", err)
	}
}

func TestABrokenAnswerIsNeverASuccess(t *testing.T) {
	for name, answer := range map[string]string{
		"none":         "",
		"cut short":    "04000000" + "03" + "0100000000000000" + "0a02",
		"unknown kind": "00000000" + "07" + "0100000000000000",
		"too long":     "ffffffff" + "03" + "0100000000000000",
	} {
		client, theirs := pair(t)
		go answerWith(t, theirs, answer)
		if _, err := call(t.Context(), client, []byte("hi")); err == nil || errors.Is(err, ErrNotSent) || client.Lost() == nil {
			t.Errorf("%s: got %v", name, err)
		}
		if _, err := call(t.Context(), client, nil); !errors.Is(err, ErrNotSent) {
			t.Errorf("%s: the next call got %v", name, err)
		}
	}
}

func TestStrayTextEndsTheSocketAtOnce(t *testing.T) {
	client, theirs := pair(t)
	// Read as a header, this promises 1.8 GB, which never come.
	_, _ = theirs.socket.Write([]byte("hello, a line of a log\n"))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if _, err := call(ctx, client, nil); err == nil || !strings.Contains(err.Error(), "unknown kind") {
		t.Errorf("got %v", err)
	}
}
