//go:build real

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func postgresStore(s *scene, constraint, mode string) *store {
	url := testenv.Require(s.T, "HOLDFAST_TEST_POSTGRES")
	db, err := pgx.Connect(s.Context(), url)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { db.Close(context.Background()) })
	table := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(s.topic))
	query := func(sql string) []string {
		rows, _ := db.Query(s.Context(), strings.ReplaceAll(sql, "$T", table))
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			s.Fatal(err)
		}
		return texts
	}
	query("CREATE TABLE $T (id integer " + constraint + " CHECK (id >= 0))")
	return &store{
		scene: s, plugin: "postgres", sink: fmt.Sprintf("{url: %q, table: %s, bookkeeping_table: %[2]s_books, %s}", url, table, mode),
		refuse: func(everything bool) {
			query("ALTER TABLE $T " + map[bool]string{true: "ADD CONSTRAINT closed CHECK (false) NOT VALID", false: "DROP CONSTRAINT closed"}[everything])
		},
		stored: func() []string { return query("SELECT to_json(t)::text FROM $T t") },
	}
}

func openSearchStore(s *scene) *store {
	cluster := testenv.Require(s.T, "HOLDFAST_TEST_OPENSEARCH")
	call := func(method, path, body string) []byte {
		request, _ := http.NewRequestWithContext(s.Context(), method, cluster+strings.ReplaceAll(path, "$T", s.topic), strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			s.Fatal(err)
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			s.Fatalf("%s %s: %s %v", method, path, answer, err)
		}
		return answer
	}
	refuse := func(everything bool) {
		call("PUT", "/_ingest/pipeline/$T", fmt.Sprintf(`{"processors":[{"fail":{"if":"%v || ctx.id < 0","message":"refused"}}]}`, everything))
	}
	refuse(false)
	stored := func() (sources []string) {
		var found struct {
			Hits struct {
				Hits []struct {
					Source json.RawMessage `json:"_source"`
				}
			}
		}
		call("POST", "/$T/_refresh", "")
		if err := json.Unmarshal(call("GET", "/$T/_search?size=10000", ""), &found); err != nil {
			s.Fatal(err)
		}
		for _, hit := range found.Hits.Hits {
			sources = append(sources, string(hit.Source))
		}
		return sources
	}
	return &store{s, "opensearch", fmt.Sprintf("{urls: [%q], id: key, tombstones: ignore, pipeline: $TOPIC}", cluster), refuse, stored}
}

var realStores = map[string]func(*scene) *store{
	"postgres":            func(s *scene) *store { return postgresStore(s, "", "mode: insert") },
	"postgres with a key": func(s *scene) *store { return postgresStore(s, "PRIMARY KEY", "mode: insert") },
	"postgres upserts": func(s *scene) *store {
		return postgresStore(s, "PRIMARY KEY", "mode: upsert, primary_key: {from: value, fields: [id]}")
	},
	"opensearch": openSearchStore,
}

func TestRealAHundredThousandRecordsOutlastAnOutage(t *testing.T) {
	httpStore(newScene(t, 2), "").outlastOutage("at_least_once", 100_000)
}

func TestRealAStoreThatRejectsEverythingMakesFewLetters(t *testing.T) {
	t.Parallel()
	for name, open := range realStores {
		for _, guarantee := range []string{"at_least_once", "exactly_once"} {
			t.Run(name+" "+guarantee, func(t *testing.T) { open(newScene(t, 2)).outlastOutage(guarantee, 3000) })
		}
	}
}

func TestRealAThousandBadRecordsInARowAreAThousandLetters(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"http by batch": "", "http by record": "/{key}"} {
		t.Run(name, func(t *testing.T) { httpStore(newScene(t, 1), path).passBadRun("at_least_once", 1000) })
	}
	for name, open := range realStores {
		t.Run(name, func(t *testing.T) {
			s := open(newScene(t, 1))
			s.passBadRun("at_least_once", 1000)
			if stored := len(s.stored()); stored != 2000 {
				t.Errorf("%d records are stored, so a witness was", stored)
			}
		})
	}
}
