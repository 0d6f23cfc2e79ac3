package connectimport

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// jaas is the options of sasl.jaas.config that have not been taken yet.
type jaas struct {
	*converter
	key     string
	options map[string]string
}

func (j jaas) take(name string) string {
	defer delete(j.options, name)
	return j.options[name]
}

func (j jaas) optional(name string) string { return j.resolveProviders(j.key, j.take(name)) }

// public makes a variable of a missing option, as the whole line may come from a config provider.
func (j jaas) public(name string) string {
	if value := j.optional(name); value != "" {
		return value
	}
	return j.variable(j.key, "kafka_"+name, "the "+name+" in "+j.key)
}

func (j jaas) hidden(name string) string {
	return j.hide(j.key, cmp.Or(j.take(name), "unknown"), "kafka_"+name, "the "+name+" in "+j.key)
}

func (c *converter) convertSASL() {
	j := jaas{c, c.clusterKey("sasl.jaas.config"), map[string]string{}}
	for _, option := range jaasOption.FindAllStringSubmatch(c.peek(j.key), -1) {
		j.options[option[1]] = jaasEscape.ReplaceAllString(option[2]+option[3]+option[4], "$1")
	}
	mechanismKey := c.clusterKey("sasl.mechanism")
	mechanism := cmp.Or(strings.ToUpper(c.text(mechanismKey)), "GSSAPI")
	if strings.HasSuffix(c.peek(c.clusterKey("sasl.login.callback.handler.class")), ".IAMOAuthBearerLoginCallbackHandler") {
		mechanism = "AWS_MSK_IAM"
	}
	sasl := tree{"mechanism": mechanism}
	switch mechanism {
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
		sasl.set("username", j.public("username"))
		sasl.set("password", j.hidden("password"))
	case "OAUTHBEARER":
		j.convertOAuth(sasl)
	case "GSSAPI":
		sasl.set("principal", j.public("principal"))
		sasl.set("keytab", j.public("keyTab"))
		sasl.set("service_name", cmp.Or(j.optional("serviceName"), c.text(c.clusterKey("sasl.kerberos.service.name"))))
	case "AWS_MSK_IAM":
		sasl.set("profile", j.optional("awsProfileName"))
		sasl.set("role_arn", j.optional("awsRoleArn"))
	default:
		c.block(mechanismKey, "is not one that is supported; fill in kafka.sasl")
		return
	}
	c.read[j.key] = true
	if len(j.options) > 0 {
		c.note(j.key, "only what identifies the client is carried over")
	}
	c.kafka.set("sasl", sasl)
}

func (j jaas) convertOAuth(sasl tree) {
	urlKey := j.clusterKey("sasl.oauthbearer.token.endpoint.url")
	if file, ok := strings.CutPrefix(j.peek(urlKey), "file:"); ok {
		j.read[urlKey] = true
		sasl.set("token_file", strings.TrimPrefix(file, "//"))
	} else {
		if sasl.set("token_url", j.url(urlKey)); !j.has(urlKey) {
			sasl.set("token_url", j.variable(j.key, "kafka_token_url", "the OAuth2 token endpoint"))
		}
		sasl.set("client_id", j.public("clientId"))
		sasl.set("client_secret", j.hidden("clientSecret"))
		sasl.set("scopes", strings.Fields(j.optional("scope")))
	}
	for _, option := range sortedKeys(j.options) {
		if name, ok := strings.CutPrefix(option, "extension_"); ok && !strings.Contains(name, ".") {
			sasl.set("extensions."+name, j.public(option))
		}
	}
}
