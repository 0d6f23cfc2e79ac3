package admin

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

var (
	masked = connectors.Secret("").String()

	// A URL's user may be a token, with no password after it.
	urlLogin       = regexp.MustCompile(`://[^/\s]+@`)
	queryParameter = regexp.MustCompile(`(?i)([?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|auth|credential)[\w.-]*=)[^&;#\s]+`)
)

func (a *api) configOf(ctx context.Context, c connector) map[string]string {
	tree := map[string]any{"name": c.settings.Name}
	if !c.elsewhere {
		// With no description, every one of the sink's settings is masked.
		described, _ := a.describe(ctx, c.cfg, c.settings.Sink)
		tree = maskedTree(c.cfg, c.settings, described.Options, a.worker.Parts)
	} else if len(c.settings.Topics) > 0 {
		tree["topics"] = strings.Join(c.settings.Topics, ",")
	}
	flat := flatConfig(c.settings, tree)
	flat["tasks.max"] = strconv.Itoa(max(len(c.status.Tasks), 1))
	return flat
}

// flatConfig returns a connector's settings as Connect does, in one map of strings. Settings that
// Connect also has use Connect's names.
func flatConfig(c config.Connector, tree map[string]any) map[string]string {
	flat := map[string]string{"connector.class": c.Sink.Plugin, "tasks.max": "1"}
	if c.TopicsRegex != "" {
		flat["topics.regex"] = c.TopicsRegex
	}
	for key, node := range tree {
		if key != "topics_regex" {
			flatten(flat, key, node)
		}
	}
	return flat
}

// flatten joins keys with dots, and a list of plain words with commas. Other
// lists' items go by their index.
func flatten(into map[string]string, key string, node any) {
	switch node := node.(type) {
	case map[string]any:
		for name, value := range node {
			flatten(into, key+"."+name, value)
		}
		if len(node) == 0 && strings.HasPrefix(key, "transforms.") {
			into[key] = "" // a transform with no settings is still there
		}
	case []any:
		if joined, plain := joinWords(node); plain {
			into[key] = joined
			return
		}
		for i, item := range node {
			flatten(into, key+"."+strconv.Itoa(i), item)
		}
	default:
		text, _ := options.Text(node)
		into[key] = maskURLs(text)
	}
}

func joinWords(items []any) (joined string, plain bool) {
	words := make([]string, len(items))
	for i, item := range items {
		word, scalar := options.Text(item)
		if !scalar || strings.Contains(word, ",") {
			return "", false
		}
		words[i] = maskURLs(word)
	}
	return strings.Join(words, ","), true
}

func maskURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return queryParameter.ReplaceAllString(urlLogin.ReplaceAllString(text, "://"+masked+"@"), "${1}"+masked)
}
