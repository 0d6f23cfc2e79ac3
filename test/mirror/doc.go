// Package mirror tests the postgres sink's mirror mode against real Debezium, with no recorded events.
package mirror
