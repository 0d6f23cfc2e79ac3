package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

const region = "us-east-1"

// store is a trial's folder on the S3 test server.
type store struct {
	t                                      *trial
	client                                 *s3.Client
	endpoint, bucket, accessKey, secretKey string
}

// server returns the variable by which a script in test/servers names its server.
func server(variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		check(errors.New(variable + " is not set; run make bench"))
	}
	return value
}

func (t *trial) newStore() *store {
	s := &store{
		t: t, endpoint: server("HOLDFAST_TEST_S3"), bucket: server("HOLDFAST_TEST_S3_BUCKET"),
		accessKey: server("HOLDFAST_TEST_S3_ACCESS_KEY"), secretKey: server("HOLDFAST_TEST_S3_SECRET_KEY"),
	}
	s.client = s3.New(s3.Options{
		Region: region, BaseEndpoint: &s.endpoint, UsePathStyle: true, DisableLogOutputChecksumValidationSkipped: true,
		Credentials: credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey, ""),
	})
	return s
}

// options are those by which Holdfast's sinks reach the store.
func (s *store) options() object {
	return object{"endpoint": s.endpoint, "region": region, "access_key_id": s.accessKey, "secret_access_key": s.secretKey}
}

// keys lists the trial's objects, in the order of their names.
func (s *store) keys() (keys []string) {
	for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(s.t.id + "/")}); pages.HasMorePages(); {
		for _, found := range must(pages.NextPage(s.t.ctx)).Contents {
			keys = append(keys, *found.Key)
		}
	}
	return keys
}

// checkParquet fails unless these objects hold each record once. It returns
// their sizes in MiB, and that of their records as JSON.
func (s *store) checkParquet(keys []string) (sizes []float64, asJSON float64) {
	return s.t.checkParquet(keys, s.get)
}

func (t *trial) checkParquet(keys []string, get func(string) ([]byte, error)) (sizes []float64, asJSON float64) {
	var (
		reading errgroup.Group
		mu      sync.Mutex
		got     tally.Tally
	)
	sizes = make([]float64, len(keys))
	reading.SetLimit(runtime.NumCPU())
	for i, key := range keys {
		reading.Go(func() error {
			file, err := get(key)
			if err != nil {
				return err
			}
			rows, length, err := tallyParquet(file)
			if err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
			mu.Lock()
			defer mu.Unlock()
			got.Merge(rows)
			sizes[i], asJSON = mebibytes(int64(len(file))), asJSON+mebibytes(length)
			return nil
		})
	}
	check(reading.Wait())
	asText := t.data
	asText.shape = smallJSON // Avro orders have the same content
	check(got.Check(t.expect(asText, verbatim)))
	return sizes, asJSON
}

func (s *store) get(key string) ([]byte, error) {
	found, err := s.client.GetObject(s.t.ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	defer found.Body.Close()
	file := make([]byte, *found.ContentLength)
	_, err = io.ReadFull(found.Body, file)
	return file, err
}

// orderColumns are an order's fields in order, with their types in Parquet files and in Iceberg.
var orderColumns = []struct{ name, parquet, iceberg string }{
	{"id", "int64", "long"}, {"customer", "string", "string"}, {"trace", "string", "string"},
	{"placed", "timestamp(6)", "timestamptz"}, {"status", "string", "string"}, {"country", "string", "string"},
	{"cents", "int64", "long"}, {"paid", "bool", "boolean"}, {"note", "string", "string"},
}

// tallyParquet turns each row back into the JSON that it came from.
func tallyParquet(file []byte) (sum tally.Tally, length int64, err error) {
	opened, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return sum, 0, err
	}
	if columns := opened.Schema().Columns(); len(columns) != len(orderColumns) {
		return sum, 0, fmt.Errorf("its columns are %v", columns)
	}
	reader := parquet.NewGenericReader[any](opened)
	defer reader.Close()
	var line []byte
	for rows := make([]parquet.Row, 1000); err == nil; {
		var n int
		n, err = reader.ReadRows(rows)
		for _, r := range rows[:n] {
			line = order{
				ID: r[0].Int64(), Customer: r[1].String(), Trace: r[2].String(), Placed: timeText(r[3]),
				Status: r[4].String(), Country: r[5].String(), Cents: r[6].Int64(), Paid: r[7].Boolean(), Note: r[8].String(),
			}.appendJSON(line[:0], false)
			sum.Line(line)
			length += int64(len(line))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sum, length, err
}

// timeText reads a timestamp, or the string that an Avro order has in its place.
func timeText(value parquet.Value) string {
	if value.Kind() == parquet.ByteArray {
		return value.String()
	}
	return time.UnixMicro(value.Int64()).UTC().Format(time.RFC3339Nano)
}
