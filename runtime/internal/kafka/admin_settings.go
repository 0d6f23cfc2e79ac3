package kafka

import (
	"context"
	"errors"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
)

// ErrSettingsHidden means that the brokers will not show settings to this user.
var ErrSettingsHidden = errors.New("the broker does not show its settings")

// The kinds of resource that have settings.
const (
	topicResource  = 2
	brokerResource = 4
)

// TopicSettings returns those of the named settings that the topic has. It makes one attempt.
func (c *Client) TopicSettings(ctx context.Context, topic string, names ...string) (map[string]string, error) {
	return settingsOf(callAny[*describeconfigs.Response](ctx, c, c.cfg.RequestTimeout, settingsRequest(topicResource, topic, names...)))
}

func settingsRequest(kind int8, resource string, names ...string) *describeconfigs.Request {
	return &describeconfigs.Request{Resources: []describeconfigs.RequestResource{{ResourceType: kind, ResourceName: resource, ConfigNames: names}}}
}

func settingsOf(response *describeconfigs.Response, err error) (map[string]string, error) {
	switch {
	case IsFatal(err): // some proxies lack DescribeConfigs; any other fatal error will recur in the next request
		return nil, fmt.Errorf("%w: %s", ErrSettingsHidden, err.Error())
	case err != nil:
		return nil, err
	case len(response.Resources) != 1:
		return nil, fmt.Errorf("looking up settings: %w", errOmitted)
	}
	resource := response.Resources[0]
	switch err := codeError(resource.ErrorCode, resource.ErrorMessage); {
	case isAny(err, kafkago.UnknownTopicOrPartition):
		return nil, topicError(resource.ErrorCode, resource.ResourceName, "")
	case err != nil && kafkago.Error(resource.ErrorCode).Temporary():
		return nil, fmt.Errorf("looking up settings: %w", err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrSettingsHidden, err)
	}
	settings := map[string]string{}
	for _, entry := range resource.ConfigEntries {
		settings[entry.ConfigName] = entry.ConfigValue
	}
	return settings, nil
}
