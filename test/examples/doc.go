// Package examples runs the worked configs in examples/ against real servers.
package examples
