package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/holdfast-sink/holdfast/config"
)

const (
	// credentialsMargin is how long before their end temporary credentials are replaced. MSK ends a
	// session with its credentials, and refuses one that would be very short.
	credentialsMargin = 5 * time.Minute
	// roleSession is the longest that STS grants in every case, including one role that assumes another.
	roleSession = time.Hour
)

var (
	mskHost = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\.?$`)
	// passingRefusal matches the refusals for which MSK uses the same code as for wrong credentials.
	passingRefusal = regexp.MustCompile(`(?i)too many connects|session too short|internal error`)
)

// mskIAM logs in to Amazon MSK. It speaks OAUTHBEARER, with a token that is a presigned AWS
// request. Signing takes no network, so each connection gets a new token.
type mskIAM struct {
	cfg *config.SASL

	mu     sync.Mutex
	sdk    *aws.Config // nil until it is needed, and after a refusal
	worked bool        // credentials have been found before
}

func (m *mskIAM) Name() string { return "OAUTHBEARER" }

func (m *mskIAM) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	sdk, err := m.load(ctx, sasl.MetadataFromContext(ctx).Host)
	if err != nil {
		return nil, nil, err
	}
	token, _, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, sdk.Region, sdk.Credentials)

	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.worked = true
		return bearerVerdict{}, bearerMessage(token, ""), nil
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		err = errors.New("the profile's credential_process failed or printed no credentials") // the SDK's error quotes its output
	}
	err = fmt.Errorf("no AWS credentials for kafka.sasl; check the worker's environment or role, and profile and role_arn: %w", err)
	if m.worked || ctx.Err() != nil { // their source is more likely down than set up wrongly
		return nil, nil, err
	}
	return nil, nil, &fatalError{err}
}

// load reads the SDK's settings from the environment and the shared files.
func (m *mskIAM) load(ctx context.Context, host string) (*aws.Config, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sdk != nil {
		return m.sdk, nil
	}
	early := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialsMargin }
	sdk, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(cmp.Or(m.cfg.Region, regionOf(host))),
		awsconfig.WithSharedConfigProfile(m.cfg.Profile), awsconfig.WithCredentialsCacheOptions(early), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fatalf("the AWS settings cannot be used; check kafka.sasl.profile and the shared AWS files: %w", err)
	}
	if sdk.Region == "" {
		return nil, fatalf("the broker's name does not give its AWS region; set kafka.sasl.region")
	}
	if m.cfg.RoleARN != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(sdk), m.cfg.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration = "holdfast", roleSession
		})
		sdk.Credentials = aws.NewCredentialsCache(role, early)
	}
	m.sdk = &sdk
	return m.sdk, nil
}

func regionOf(host string) string {
	if match := mskHost.FindStringSubmatch(strings.ToLower(host)); match != nil {
		return match[1]
	}
	return ""
}

func (m *mskIAM) refused(cause error) error {
	// The later lines of a complaint about a signature may quote the request, with its session token.
	reason, _, _ := strings.Cut(cause.Error(), "\n")
	if !strings.Contains(strings.ToLower(reason), "too many connects") {
		m.mu.Lock()
		m.sdk = nil
		m.mu.Unlock()
	}
	if passingRefusal.MatchString(reason) {
		return fmt.Errorf("the broker put off the AWS login: %.300s", reason)
	}
	return fatalf("the broker refused the AWS credentials; check that they allow kafka-cluster:Connect, and kafka.sasl.region and this host's clock: %.300s", reason)
}
