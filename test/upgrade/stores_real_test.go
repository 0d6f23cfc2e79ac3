//go:build real

package upgrade

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealPostgresKnowsTheBatchesThatTheReleaseWrote(t *testing.T) {
	url := testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	upgrades(t, []string{"postgres"}, func(s *scene, next version) { s.crashAndUpgrade(next, "", s.postgresJob(url)) })
}

// postgresJob's table has no key, so a repeat shows as a second row.
func (s *scene) postgresJob(url string) job {
	db, err := pgx.Connect(s.Context(), url)
	s.must(err)
	s.Cleanup(func() { _ = db.Close(s.Context()) })
	schema := strings.ReplaceAll(s.kafka.Name("upgrade"), "-", "_")
	_, err = db.Exec(s.Context(), fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %[1]s.orders (id text, total numeric)", schema))
	s.must(err)

	c := s.connector("postgres", 3, exactlyOnce, timed, decoded,
		fmt.Sprintf("sink: {plugin: postgres, config: {url: %q, schema: %s, table: orders}}", url, schema))
	return job{connector: c, stored: func() []string {
		rows, _ := db.Query(s.Context(), "SELECT id FROM "+schema+".orders")
		ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
		s.must(err)
		return ids
	}}
}

func TestRealS3KnowsTheObjectsThatTheReleaseWrote(t *testing.T) {
	endpoint := testenv.Require(t, "HOLDFAST_TEST_S3")
	upgrades(t, []string{"s3"}, func(s *scene, next version) { s.crashAndUpgrade(next, "", s.s3Job(endpoint)) })
}

// s3Job's own client loads no configuration, so it asks no metadata service.
func (s *scene) s3Job(endpoint string) job {
	bucket, prefix := os.Getenv("HOLDFAST_TEST_S3_BUCKET"), s.kafka.Name("upgrade")
	key, secret := os.Getenv("HOLDFAST_TEST_S3_ACCESS_KEY"), os.Getenv("HOLDFAST_TEST_S3_SECRET_KEY")
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true, Credentials: credentials.NewStaticCredentialsProvider(key, secret, ""),
	})
	c := s.connector("s3", 3, exactlyOnce, timed, fmt.Sprintf(
		"sink: {plugin: s3, config: {endpoint: %q, bucket: %q, prefix: %s, access_key_id: %q, secret_access_key: %q}}", endpoint, bucket, prefix, key, secret))
	return job{connector: c, stored: func() (ids []string) {
		listed, err := client.ListObjectsV2(s.Context(), &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: aws.String(prefix + "/")})
		s.must(err)
		for _, entry := range listed.Contents {
			object, err := client.GetObject(s.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: entry.Key})
			s.must(err)
			text, err := io.ReadAll(object.Body)
			s.must(err)
			s.must(object.Body.Close())
			ids = append(ids, idsIn(string(text))...)
		}
		return ids
	}}
}
