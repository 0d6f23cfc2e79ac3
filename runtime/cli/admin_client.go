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
	drainProgressEvery     = 3 * time.Second
	maxAdminAnswerSize     = 256 << 20
)

// errNoSuchRoute matches the error for a route that the worker lacks, as an older one may.
var errNoSuchRoute = errors.New("no such route")

type noRouteError struct{ error }

func (e noRouteError) Unwrap() []error { return []error{e.error, errNoSuchRoute} }

// workerFlags are those of every command that talks to a running worker.
type workerFlags struct {
	command       *cobra.Command
	path, address *string
	asJSON, local *bool
}

func addWorkerFlags(command *cobra.Command) workerFlags {
	address := command.Flags().String("admin", "", "the worker's host:port or URL, in place of the file's admin.listen")
	_ = command.RegisterFlagCompletionFunc("admin", cobra.NoFileCompletions) // the flag exists
	local := command.Flags().Bool("local", false, "in a fleet, leave out all workers but the one that is called")
	return workerFlags{command, configFlag(command), address, jsonFlag(command), local}
}

type adminClient struct {
	base  *url.URL
	token string
	http  *http.Client
	local bool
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
	return &adminClient{base, strings.TrimSpace(string(settings.Token)), &http.Client{Transport: transport, CheckRedirect: noRedirects}, *f.local}, nil
}

// status asks the worker for its status, and returns the client too.
func (f workerFlags) status(ctx context.Context, names ...string) (*adminClient, status.Worker, error) {
	client, err := f.client()
	if err != nil {
		return nil, status.Worker{}, err
	}
	worker, err := client.status(ctx, names...)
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

// await is send for a request that may wait for a drain, which can take all of shutdown_timeout.
// It tells of the drains, and gives up only when the worker stops answering.
func (c *adminClient) await(command *cobra.Command, method, path string, body, into any) error {
	ctx, cancel := context.WithCancel(command.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.send(ctx, method, path, body, into) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(drainProgressEvery):
		}
		worker, err := c.status(ctx)
		if err == nil {
			printDrains(command.ErrOrStderr(), worker)
			continue
		}
		select {
		case err = <-done: // a reload may have changed the token
		case <-time.After(drainProgressEvery):
			cancel()
			<-done // it must not write to into later
		}
		return err
	}
}

func printDrains(out io.Writer, worker status.Worker) {
	for _, c := range worker.Connectors {
		for _, task := range reportingTasks(c) {
			if task.State == status.Stopping {
				printTerminalLine(out, "%s is draining%s; unsettled records: %d", c.Name, onWorker(task.Worker), task.Totals.Unsettled())
			}
		}
	}
}

// connectorPath is the path of one of a connector's routes in /v1.
func connectorPath(name, route string) string {
	return "v1/connectors/" + url.PathEscape(name) + "/" + route
}

// urlOf takes a path that may end in a query.
func (c *adminClient) urlOf(path string) string {
	path, query, _ := strings.Cut(path, "?")
	if c.local {
		query += "&local=true"
	}
	target := c.base.JoinPath(path)
	target.RawQuery = strings.Trim(target.RawQuery+"&"+strings.TrimPrefix(query, "&"), "&")
	return target.String()
}

// send makes one request, and decodes the response unless into is nil. If the worker reports
// problems in its config file, the error is a config.Errors.
func (c *adminClient) send(ctx context.Context, method, path string, body, into any) error {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.urlOf(path), &sent)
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
	if into == nil && response.StatusCode/100 == 2 {
		return nil
	}
	return c.decode(response, into)
}

func (c *adminClient) decode(response *http.Response, into any) error {
	const foreign = "answered %s, and not as Holdfast does; check the address, and whether it serves TLS"
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAdminAnswerSize))
	var failure admin.Failure
	if response.StatusCode != http.StatusOK {
		into = &failure
	}
	switch err := decoder.Decode(into); {
	case err != nil, response.StatusCode != http.StatusOK && failure.Message == "":
		return c.unreachable(foreign, response.Status)
	case failure.Message == admin.NoSuchRoute:
		return noRouteError{c.unreachable(foreign, response.Status)}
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
	if err := c.call(ctx, http.MethodGet, "v1/status", nil, &worker); err != nil {
		return worker, err
	}
	for i := range worker.Connectors {
		completeOlder(&worker.Connectors[i])
	}
	if len(names) == 0 {
		return worker, nil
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
		if len(configProblems(worker)) > 0 {
			advice += " (a config problem may keep it from starting; see holdfast status)"
		}
		return worker, exitError{exitUsage, terminalText(fmt.Sprintf("the %s has no connector %q; %s", scopeOf(worker), name, advice))}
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
