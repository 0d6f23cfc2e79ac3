//go:build real

package examples

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

type store struct{ endpoint, bucket, prefix, accessKey, secretKey string }

func TestRealAvroToParquetOnS3(t *testing.T) {
	t.Parallel()
	const topic = "clicks"
	python, registry := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), testenv.Require(t, "HOLDFAST_TEST_REGISTRY")
	lake := store{
		endpoint: testenv.Require(t, "HOLDFAST_TEST_S3"), bucket: testenv.Require(t, "HOLDFAST_TEST_S3_BUCKET"), prefix: rand.Text(),
		accessKey: testenv.Require(t, "HOLDFAST_TEST_S3_ACCESS_KEY"), secretKey: testenv.Require(t, "HOLDFAST_TEST_S3_SECRET_KEY"),
	}
	clicks := func(args ...string) []byte {
		command := exec.CommandContext(t.Context(), python, append([]string{"testdata/clicks.py"}, args...)...)
		command.Stderr = t.Output()
		output, err := command.Output()
		must(t, err)
		return output
	}

	var records []*kgo.Record
	must(t, json.Unmarshal(clicks("encode", registry), &records))
	records = append(records, &kgo.Record{Value: []byte("not Avro")}, &kgo.Record{Key: []byte("a tombstone")})
	for _, record := range records {
		record.Topic = topic
	}
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic(topic, 2)
	kafka.Produce(records...)

	w := newWorker(t, kafka, "avro-to-parquet-s3.yaml", "./cmd/holdfast-sink-s3",
		"SCHEMA_REGISTRY_URL="+registry, "S3_ENDPOINT="+lake.endpoint, "S3_BUCKET="+lake.bucket, "S3_PREFIX="+lake.prefix,
		"S3_ACCESS_KEY="+lake.accessKey, "S3_SECRET_KEY="+lake.secretKey, "MAX_WAIT=", "SPOOL_DIR="+t.TempDir(),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	w.Start()
	w.Await("clicks-archive", "every record to be read", func(c status.Connector) bool {
		read := 0
		for _, partition := range c.Partitions {
			read += int(partition.Position)
		}
		return read == len(records)
	})
	stop(t, w) // which writes the open batches

	clicks("check", lake.download(t))
	if letters := deadLetters(kafka, "clicks-archive.dlq"); !slices.Equal(letters, []string{"not Avro"}) {
		t.Errorf("the dead letters are %q", letters)
	}
	first, _ := kafka.Committed("holdfast-clicks-archive", topic, 0)
	second, _ := kafka.Committed("holdfast-clicks-archive", topic, 1)
	if int(first+second) != len(records) {
		t.Errorf("committed %d and %d of %d records", first, second, len(records))
	}
}

// download's client loads no configuration, so it asks no metadata service.
func (s store) download(t *testing.T) (dir string) {
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &s.endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(s.accessKey, s.secretKey, ""),
	})
	listing, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &s.prefix})
	must(t, err)
	dir = t.TempDir()
	for _, listed := range listing.Contents {
		object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &s.bucket, Key: listed.Key})
		must(t, err)
		data, err := io.ReadAll(object.Body)
		must(t, err)
		must(t, object.Body.Close())
		path := filepath.Join(dir, *listed.Key)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, data, 0o644))
	}
	return filepath.Join(dir, s.prefix)
}
