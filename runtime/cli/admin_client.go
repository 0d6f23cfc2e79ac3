package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
)

// exitUnreachable is for a worker that does not answer, or denies access.
const exitUnreachable = 3

const (
	adminDialTimeout       = 5 * time.Second
	adminAnswerTimeout     = 30 * time.Second
	adminCompletionTimeout = 2 * time.Second
	maxAdminAnswerSize     = 256 << 20
)

// workerFlags are those of every command that talks to a running worker.
type workerFlags struct {
	command       *cobra.Command
	path, address *string
	asJSON        *bool
}

func addWorkerFlags(command *cobra.Command) workerFlags {
	address := command.Flags().String("admin", "", "the worker's host:port or URL, in place of the file's admin.listen")
	_ = command.RegisterFlagCompletionFunc("admin", cobra.NoFileCompletions) // the flag exists
	return workerFlags{command, configFlag(command), address, jsonFlag(command)}
}

type adminClient struct {
	base  *url.URL
	token string
	http  *http.Client
}

func (f workerFlags) client() (*adminClient, error) {
	settings, err := readAdminSettings(*f.path, f.command.Flag("config").Changed, *f.address != "")
	if err != nil {
		return nil, err
	}
	base, err := adminURL(settings, *f.address)
	if err != nil {
		return nil, err
	}
	// The client uses no proxy and follows no redirect, so only the worker sees the token.
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: adminDialTimeout}).DialContext, TLSHandshakeTimeout: adminAnswerTimeout}
	if base.Scheme == "https" {
		transport.TLSClientConfig = trustWorker(settings, base.Hostname())
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &adminClient{base, strings.TrimSpace(string(settings.Token)), &http.Client{Transport: transport, CheckRedirect: noRedirects}}, nil
}

// status asks the worker for its status, and returns the client too.
func (f workerFlags) status(ctx context.Context, names ...string) (*adminClient, status.Worker, error) {
	client, err := f.client()
	if err != nil {
		return nil, status.Worker{}, err
	}
	worker, err := client.status(ctx, names...)
	for i := range worker.Connectors {
		completeOlder(&worker.Connectors[i])
	}
	return client, worker, err
}

// completeOlder fills in the status of a worker from before conditions, as one meets during an upgrade.
func completeOlder(c *status.Connector) {
	if c.Condition != "" {
		return
	}
	if c.Joined = c.Ready; len(c.Partitions) > 0 && c.State != status.Failed || c.Ready {
		c.LagAgeSeconds = new(float64)
	}
	c.Conclude()
}

// call is send with a time limit.
func (c *adminClient) call(ctx context.Context, method, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, adminAnswerTimeout)
	defer cancel()
	return c.send(ctx, method, path, body, into)
}

// send makes one request, and decodes the response. If the worker reports problems in its config
// file, the error is a config.Errors.
func (c *adminClient) send(ctx context.Context, method, path string, body, into any) error {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath(path).String(), &sent)
	if err != nil {
		return exitError{exitUsage, err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable("does not answer: %v; check that it runs, or give its address with --admin", errors.Unwrap(err))
	}
	defer response.Body.Close()

	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAdminAnswerSize))
	var failure admin.Failure
	if response.StatusCode != http.StatusOK {
		into = &failure
	}
	switch err := decoder.Decode(into); {
	case err != nil, response.StatusCode != http.StatusOK && failure.Message == "", failure.Message == admin.NoSuchRoute:
		return c.unreachable("answered %s, and not as Holdfast does; check the address, and whether it serves TLS", response.Status)
	case response.StatusCode == http.StatusOK:
		return nil
	case response.StatusCode == http.StatusUnauthorized:
		return c.unreachable("needs the admin.token that it is running with; set that in %s, or send it SIGHUP if the file has a new one", adminTokenVariable)
	case response.StatusCode == http.StatusForbidden:
		return c.unreachable("denies access: %s", failure.Message)
	case len(failure.Problems) == 0:
		return errors.New(terminalText(failure.Message))
	}
	var problems config.Errors
	for _, problem := range failure.Problems {
		problems = append(problems, config.Error(problem))
	}
	return problems
}

func (c *adminClient) unreachable(format string, args ...any) error {
	return exitError{exitUnreachable, terminalText(fmt.Sprintf("the worker at %s ", c.base) + fmt.Sprintf(format, args...))}
}

// status returns the worker's status. If any connectors are named, it leaves out the others.
func (c *adminClient) status(ctx context.Context, names ...string) (worker status.Worker, err error) {
	if err := c.call(ctx, http.MethodGet, "v1/status", nil, &worker); err != nil || len(names) == 0 {
		return worker, err
	}
	known := connectorNamesOf(worker)
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		advice := "it has " + strings.Join(known, ", ")
		if guess := options.Suggest(name, known); guess != "" {
			advice = "did you mean " + guess + "?"
		}
		return worker, exitError{exitUsage, terminalText(fmt.Sprintf("the worker has no connector %q; %s", name, advice))}
	}
	worker.Connectors = slices.DeleteFunc(worker.Connectors, func(c status.Connector) bool { return !slices.Contains(names, c.Name) })
	return worker, nil
}

func connectorNamesOf(worker status.Worker) (names []string) {
	for _, c := range worker.Connectors {
		names = append(names, c.Name)
	}
	return names
}

// completions asks the worker what the shell may offer, and offers nothing if it does not answer.
func (f workerFlags) completions(typed string, candidates func(status.Worker) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(f.command.Context(), adminCompletionTimeout)
	defer cancel()
	_, worker, _ := f.status(ctx)
	unfit := func(candidate string) bool { return !strings.HasPrefix(candidate, typed) }
	return slices.DeleteFunc(candidates(worker), unfit), cobra.ShellCompDirectiveNoFileComp
}

func (f workerFlags) completeConnectors(_ *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.completions(typed, func(worker status.Worker) []string {
		return slices.DeleteFunc(connectorNamesOf(worker), func(name string) bool { return slices.Contains(given, name) })
	})
}
