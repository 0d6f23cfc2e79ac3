package kafka

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func (m *fakeMSK) login(region, profile, role, fatal string) login {
	return login{addr: m.Brokers[0], sasl: &config.SASL{Mechanism: "AWS_MSK_IAM", Region: region, Profile: profile, RoleARN: role}, fatal: fatal}
}

func (m *fakeMSK) logIn(t *testing.T, c *Client) (as string, err error) {
	cn, err := c.connect(testContext(t), m.Brokers[0], time.Minute)
	if err == nil {
		cn.close()
		m.locked(func() { as = m.logins[len(m.logins)-1] })
	}
	return as, err
}

func TestMSKLogins(t *testing.T) {
	m := newFakeMSK(t)
	must(t, os.WriteFile(filepath.Join(m.dir, "config"), []byte(`
[profile team]
region = eu-west-1
aws_access_key_id = FILE
aws_secret_access_key = hunter2-file
[profile wrong]
aws_access_key_id = FILE
aws_secret_access_key = hunter22
[profile process]
credential_process = echo hunter2
`), 0o600))
	for want, l := range map[string]login{"ENV": m.login(mskRegion, "", "", ""), "FILE": m.login("", "team", "", ""), "ROLE1": m.login(mskRegion, "", mskRole, "")} {
		if as, err := m.logIn(t, l.client(t)); err != nil || as != want {
			t.Errorf("logged in as %q, want %q: %v", as, want, err)
		}
	}
	tryLogins(t, map[string]login{
		"wrong secret":         m.login(mskRegion, "wrong", "", "the broker refused the AWS credentials"),
		"wrong region":         m.login("us-east-1", "", mskRole, "kafka.sasl.region"),
		"no region":            m.login("", "", "", "set kafka.sasl.region"),
		"unknown profile":      m.login(mskRegion, "other", "", "kafka.sasl.profile"),
		"role that is refused": m.login(mskRegion, "", mskRole+"s", "AccessDenied"),
		"broken process":       m.login(mskRegion, "process", "", "credential_process failed"),
	})
}

func TestMSKRoleIsAssumedAgainBeforeItEnds(t *testing.T) {
	m := newFakeMSK(t)
	c := m.login(mskRegion, "", mskRole, "").client(t)
	for i, step := range []struct {
		roleLife time.Duration
		want     string
	}{{time.Minute, "ROLE1"}, {time.Hour, "ROLE2"}, {time.Hour, "ROLE2"}} {
		m.locked(func() { m.roleLife = step.roleLife })
		if as, err := m.logIn(t, c); as != step.want {
			t.Errorf("login %d: as %q, want %q: %v", i, as, step.want, err)
		}
	}

	m.locked(func() { m.refusals = []string{"[id]: Too many connects", "[id]: Session too short"} })
	_, err := c.ClusterID(testContext(t))
	must(t, err)
	if as, _ := m.logIn(t, c); as != "ROLE3" {
		t.Errorf("after a session that was too short, logged in as %q", as)
	}

	m.locked(func() { m.roleLife, m.refusals = 0, []string{"[id]: Session too short"} })
	for _, want := range []string{"too short", "no AWS credentials"} {
		if _, err := m.logIn(t, c); IsFatal(err) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v (fatal: %t), want %q and a retry", err, IsFatal(err), want)
		}
	}
}

func TestMSKSessionsEndWithoutARebalance(t *testing.T) {
	const session = 3 * time.Second // a request has its last quarter to be answered in
	m := newFakeMSK(t)
	m.locked(func() { m.session = session })
	must(t, m.Fake.CreateTopic("orders", 1, nil))
	c := m.login(mskRegion, "", "", "").client(t)
	member := startMember(t, c, GroupConfig{Name: "group", Topics: []string{"orders"}})
	held := member.await(1)[partitionOf("orders", 0)]
	r := startReader(t, c, roomy)
	r.Add(held)
	m.locked(func() { m.logins = nil })
	began, n := time.Now(), 0
	testenv.Eventually(t, "the first sessions to end", func() bool {
		must(t, c.Produce(t.Context(), "orders", 0, []Message{{Value: fmt.Appendf(nil, "0:%d:", n)}})...)
		r.read(1, n, 1)
		n++
		member.commit(held, int64(n), "")
		return time.Since(began) > session+100*time.Millisecond
	})
	member.wantTaken(0, 0)
	m.locked(func() {
		if !slices.Contains(m.logins, "ENV") {
			t.Error("no connection logged in again")
		}
	})
}

func TestRegionOfABroker(t *testing.T) {
	for host, want := range map[string]string{
		"b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com":      "eu-west-1",
		"boot-abc123.c1.kafka-serverless.us-east-2.amazonaws.com": "us-east-2",
		"B-2.A.B.C3.KAFKA.CN-NORTH-1.AMAZONAWS.COM.CN":            "cn-north-1",
		"kafka.example.com": "",
	} {
		if got := regionOf(host); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}
