//go:build chaos

package chaos

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

func parseLines[T any](r *run, text []byte) (values []T) {
	for line := range bytes.Lines(text) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			r.Errorf("a destination holds %q: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

func (r *run) execute(sql string) error {
	conn, err := pgx.Connect(r.ctx, os.Getenv("HOLDFAST_TEST_POSTGRES"))
	if err != nil {
		return err
	}
	defer conn.Close(r.ctx)
	_, err = conn.Exec(r.ctx, sql)
	return err
}

// createSchema makes no unique key, which would hide repeats.
func (r *run) createSchema() {
	r.must(r.execute(`CREATE SCHEMA ` + r.name + `; CREATE TABLE ` + r.name + `.events (
		arrival bigserial, key text, seq bigint, kind text CHECK (kind <> 'refused'), amount bigint)`))
	for partition := range r.partitions.Load() {
		r.must(r.createTable(partition))
	}
}

// createTable makes a partition's table. It refuses another partition's rows,
// which a statement prepared on a shared connection could bring.
func (r *run) createTable(partition int32) error {
	return r.execute(fmt.Sprintf(`CREATE TABLE %[1]s.events_%[2]d (CHECK (key LIKE 'key-%[2]d-%%')) INHERITS (%[1]s.events)`, r.name, partition))
}

func (r *run) readTable(string) []record {
	conn, err := pgx.Connect(r.ctx, os.Getenv("HOLDFAST_TEST_POSTGRES"))
	r.must(err)
	defer conn.Close(r.ctx)
	rows, _ := conn.Query(r.ctx, `SELECT key, seq, kind, amount FROM `+r.name+`.events ORDER BY arrival`)
	records, err := pgx.CollectRows(rows, pgx.RowToStructByPos[record])
	r.must(err)
	return records
}

// readBucket's client loads no configuration, so it asks no metadata service.
func (r *run) readBucket(string) []record {
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: aws.String(os.Getenv("HOLDFAST_TEST_S3")), UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(os.Getenv("HOLDFAST_TEST_S3_ACCESS_KEY"), os.Getenv("HOLDFAST_TEST_S3_SECRET_KEY"), ""),
	})
	bucket := os.Getenv("HOLDFAST_TEST_S3_BUCKET")
	var keys []*string
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: aws.String(r.name + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(r.ctx)
		r.must(err)
		for _, object := range page.Contents {
			keys = append(keys, object.Key)
		}
	}

	bodies := make([][]byte, len(keys))
	var reading errgroup.Group
	reading.SetLimit(8)
	for i, key := range keys {
		reading.Go(func() error {
			object, err := client.GetObject(r.ctx, &s3.GetObjectInput{Bucket: &bucket, Key: key})
			if err != nil {
				return err
			}
			defer object.Body.Close()
			bodies[i], err = io.ReadAll(object.Body)
			return err
		})
	}
	r.must(reading.Wait())
	return parseLines[record](r, bytes.Join(bodies, nil))
}

// eachFile passes over the unfinished files that a killed plugin leaves.
func (r *run) eachFile(dir string, use func(content []byte)) {
	r.must(filepath.WalkDir(r.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := os.ReadFile(path)
		use(content)
		return err
	}))
}

func (r *run) readFiles(string) (records []record) {
	r.eachFile("files", func(text []byte) {
		for _, hoisted := range parseLines[struct{ Event record }](r, text) {
			records = append(records, hoisted.Event)
		}
	})
	return records
}

func (r *run) readSpooledFiles(string) (records []record) {
	wholePadding := []byte(`,"padding":"` + strings.Repeat("x", padding) + `"`)
	r.eachFile("spooled", func(compressed []byte) {
		reader, err := gzip.NewReader(bytes.NewReader(compressed))
		r.must(err)
		text, err := io.ReadAll(reader)
		r.must(err)
		found := parseLines[record](r, bytes.ReplaceAll(text, wholePadding, nil))
		if whole := bytes.Count(text, wholePadding); whole != len(found) {
			r.Errorf("of a file's %d records, %d have their padding", len(found), whole)
		}
		records = append(records, found...)
	})
	return records
}

func (r *run) readLake(string) []record {
	return parseLines[record](r, r.catalog.Python(`
table = catalog.load_table((namespace, "events"))
for row in table.scan(selected_fields=("key", "seq", "kind", "amount")).to_arrow().to_pylist():
    print(json.dumps(row))
`))
}
