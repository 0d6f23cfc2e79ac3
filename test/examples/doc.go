// Package examples runs the worked configs in examples/, most of them against real servers.
package examples
