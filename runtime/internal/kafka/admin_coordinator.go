package kafka

import (
	"context"
	"errors"
	"strconv"

	"github.com/segmentio/kafka-go/protocol/describeconfigs"
)

// MetadataLimit returns the offset.metadata.max.bytes of a group's coordinator, or 0 if it does not show that.
func (c *Client) MetadataLimit(ctx context.Context, group string) (int, error) {
	return retry(ctx, func() (int, error) {
		limit, err := c.coordinatorSetting(ctx, group, "offset.metadata.max.bytes")
		if errors.Is(err, ErrSettingsHidden) {
			return 0, nil
		}
		return limit, err
	})
}

// coordinatorSetting returns a number that is set on a group's coordinator. It makes one attempt.
func (c *Client) coordinatorSetting(ctx context.Context, group, name string) (int, error) {
	found, err := c.findCoordinator(ctx, group, c.cfg.RequestTimeout)
	if err != nil {
		return 0, err
	}
	request := settingsRequest(brokerResource, strconv.Itoa(int(found.NodeID)), name)
	settings, err := settingsOf(call[*describeconfigs.Response](ctx, c, address(found.Host, found.Port), c.cfg.RequestTimeout, request))
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseUint(settings[name], 10, 31)
	if err != nil {
		return 0, errors.Join(ErrSettingsHidden, err)
	}
	return int(number), nil
}
