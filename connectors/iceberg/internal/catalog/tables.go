package catalog

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/apache/iceberg-go"
)

// Name is a table's namespace, level by level, and then its own name.
type Name []string

func (n Name) String() string      { return strings.Join(n, ".") }
func (n Name) namespace() []string { return n[:len(n)-1] }
func (n Name) table() string       { return n[len(n)-1] }

func (c *Client) tablesPath(name Name) string {
	var levels []string
	for _, level := range name.namespace() {
		levels = append(levels, url.PathEscape(level))
	}
	return "/namespaces/" + strings.Join(levels, c.separator) + "/tables"
}

func (c *Client) tablePath(name Name) string {
	return c.tablesPath(name) + "/" + url.PathEscape(name.table())
}

// Table is a table's metadata, and what the catalog says of reaching its files.
type Table struct {
	Metadata    *Metadata         `json:"metadata"`
	Config      map[string]string `json:"config"`
	Credentials []struct {
		Prefix string            `json:"prefix"`
		Config map[string]string `json:"config"`
	} `json:"storage-credentials"`
}

// StorageSettings returns the settings for files at a location, such as s3.endpoint.
func (c *Client) StorageSettings(table *Table, location string) map[string]string {
	var credential map[string]string
	longest := -1
	for _, offer := range table.Credentials {
		if strings.HasPrefix(location, offer.Prefix) && len(offer.Prefix) > longest {
			credential, longest = offer.Config, len(offer.Prefix)
		}
	}
	settings := map[string]string{}
	for _, layer := range []map[string]string{c.defaults, c.overrides, table.Config, credential} {
		maps.Copy(settings, layer)
	}
	return settings
}

func (c *Client) callTable(ctx context.Context, method, path string, request any) (*Table, error) {
	var table Table
	if err := c.call(ctx, method, path, request, &table); err != nil {
		return nil, err
	}
	if table.Metadata == nil || table.Metadata.FormatVersion == 0 {
		return nil, errNotCatalog
	}
	return &table, nil
}

// Load reads a table. See [IsMissing].
func (c *Client) Load(ctx context.Context, name Name) (*Table, error) {
	table, err := c.callTable(ctx, http.MethodGet, c.tablePath(name), nil)
	if err != nil {
		return nil, fmt.Errorf("load the table %s: %w", name, err)
	}
	return table, nil
}

// object is a JSON object in a request.
type object = map[string]any

// Create makes a table, and its namespace if need be. It is no error if someone else is first.
func (c *Client) Create(ctx context.Context, name Name, schema *iceberg.Schema, spec iceberg.PartitionSpec, properties map[string]string) error {
	request := object{"name": name.table(), "schema": schema, "partition-spec": spec, "properties": properties}
	_, err := c.callTable(ctx, http.MethodPost, c.tablesPath(name), request)
	if isNotFound(err) {
		// If the namespace is there in the end, it does not matter who made it.
		namespaceErr := c.createNamespace(ctx, name.namespace())
		if _, err = c.callTable(ctx, http.MethodPost, c.tablesPath(name), request); isNotFound(err) && namespaceErr != nil {
			err = namespaceErr
		}
	}
	if err != nil && Status(err) != http.StatusConflict {
		return fmt.Errorf("create the table %s: %w", name, err)
	}
	return nil
}

func (c *Client) createNamespace(ctx context.Context, levels []string) (err error) {
	for depth := range levels {
		err = c.call(ctx, http.MethodPost, "/namespaces", object{"namespace": levels[:depth+1]}, &struct{}{})
	}
	return err
}

// Commit sends a change once, and returns the table as it then is. After an
// error, the change may have been made, and may yet be.
func (c *Client) Commit(ctx context.Context, name Name, change *Change) (*Metadata, error) {
	table, err := c.callTable(ctx, http.MethodPost, c.tablePath(name), object{
		"identifier":   object{"namespace": name.namespace(), "name": name.table()},
		"requirements": change.requirements,
		"updates":      change.updates,
	})
	if err != nil {
		return nil, fmt.Errorf("commit to the table %s: %w", name, err)
	}
	return table.Metadata, nil
}
