package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func loadKafka(t *testing.T, section string) (Kafka, string, error) {
	path := filepath.Join(t.TempDir(), "holdfast.yaml")
	text := "kafka: " + section + "\nconnectors: [{name: c, topics: [t], sink: {plugin: stdout}}]\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := Load(path)
	if err != nil {
		return Kafka{}, "", err
	}
	return cfg.Kafka, filepath.Dir(path), nil
}

func TestKerberosFilesAreBesideTheConfig(t *testing.T) {
	k, dir, err := loadKafka(t, "{sasl: {mechanism: GSSAPI, principal: app/host@EXAMPLE.COM, keytab: app.keytab, krb5_conf: krb5.conf}}")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, k.SASL.Keytab, filepath.Join(dir, "app.keytab"))
	equal(t, k.SASL.Krb5Conf, filepath.Join(dir, "krb5.conf"))
	equal(t, k.Fetch, Fetch{MaxWait: 500 * time.Millisecond, MinBytes: 1, MaxBytes: 16 << 20})
}

func TestKafkaSettingsAreChecked(t *testing.T) {
	for section, want := range map[string]string{
		"{sasl: {mechanism: AWS_MSK_IAM}}": "",
		"{sasl: {mechanism: AWS_MSK_IAM, region: us-gov-west-1, profile: p, role_arn: 'arn:aws-us-gov:iam::123456789012:role/a/b'}}": "",
		"{sasl: {mechanism: GSSAPI, principal: app, password: hush}}":                                                                "",
		"{client_rack: 1, fetch: {max_wait: 2s, min_bytes: 65536, partition_max_bytes: 4MiB}}":                                       "",
		"{sasl: {mechanism: AWS_MSK_IAM, region: eu-west-1a}}":                                                                       "region: must be a region",
		"{sasl: {mechanism: AWS_MSK_IAM, role_arn: holdfast}}":                                                                       "role_arn: must be a role's ARN",
		"{sasl: {mechanism: AWS_MSK_IAM, password: hush}}":                                                                           "password: is not used with AWS_MSK_IAM",
		"{sasl: {mechanism: GSSAPI, principal: app}}":                                                                                "keytab: is required with GSSAPI, unless password",
		"{sasl: {mechanism: GSSAPI, username: app, password: hush}}":                                                                 "principal: is required",
		"{sasl: {mechanism: GSSAPI, principal: app, keytab: k, password: hush}}":                                                     "password: is not used with GSSAPI and keytab",
		"{sasl: {mechanism: GSSAPI, principal: app@, keytab: k}}":                                                                    "principal: must be a name",
		"{sasl: {mechanism: GSSAPI, principal: app, keytab: k, service_name: kafka/host}}":                                           "service_name: must be only the part before",
		"{sasl: {mechanism: PLAIN, username: u, password: hush, region: eu-west-1}}":                                                 "region: is not used with PLAIN",
		"{fetch: {max_wait: 0s}}":    "fetch.max_wait: must be",
		"{fetch: {max_bytes: 2GiB}}": "fetch.max_bytes: must be",
	} {
		_, _, err := loadKafka(t, section)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}
