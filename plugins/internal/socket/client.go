package socket

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"
)

// ErrNotSent marks a call of which the plugin saw nothing.
var ErrNotSent = errors.New("the batch was not sent")

// Client is the worker's end. It is safe for concurrent use.
type Client struct {
	conn *conn

	mu      sync.Mutex
	calls   uint64
	waiting map[uint64]chan message
	lost    error
}

// Start begins to read answers. It is for a plugin that has said that it serves the socket.
func (c *Client) Start() {
	go func() {
		err := c.conn.receive(c.deliver, kindAnswer, kindFailure)
		c.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lost = fmt.Errorf("its socket for writes was lost: %w", err)
		for _, answer := range c.waiting {
			close(answer)
		}
		clear(c.waiting)
	}()
}

func (c *Client) deliver(m message) {
	if answer := c.forget(m.call); answer != nil {
		answer <- m
	}
}

// forget returns where a call's answer goes, or nil if nobody waits for it.
func (c *Client) forget(call uint64) chan message {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[call]
	delete(c.waiting, call)
	return answer
}

// Call sends a request and waits for its response. The end of ctx cancels it at once.
func (c *Client) Call(ctx context.Context, request, response proto.Message) error {
	answer := make(chan message, 1)
	call, err := c.send(ctx, request, answer)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	select {
	case m, answered := <-answer:
		if !answered {
			return c.Lost()
		}
		defer pool.Put(m.body)
		if m.kind == kindFailure {
			return errors.New(string(*m.body))
		}
		return proto.Unmarshal(*m.body, response)
	case <-ctx.Done():
		c.forget(call)
		c.conn.send(kindCancel, call, nil)
		return ctx.Err()
	}
}

func (c *Client) send(ctx context.Context, request proto.Message, answer chan message) (call uint64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	body, err := marshal(request)
	if err != nil {
		return 0, err
	}
	defer pool.Put(body)
	c.mu.Lock()
	c.calls++
	if call, err = c.calls, c.lost; err == nil {
		c.waiting[call] = answer
	}
	c.mu.Unlock()
	if err == nil {
		c.conn.send(kindRequest, call, *body)
	}
	return call, err
}

// marshal returns a buffer from the pool.
func marshal(m proto.Message) (body *[]byte, err error) {
	body = pool.Get(proto.Size(m))
	*body, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*body)[:0], m)
	return body, err
}

// Lost returns why a socket that was started has ended, or nil.
func (c *Client) Lost() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lost
}

// Close ends the socket, and fails the calls that are waiting. It may be called twice.
func (c *Client) Close() { _ = c.conn.socket.Close() }
