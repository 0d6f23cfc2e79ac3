package status

import "time"

// Fleet is the workers that share a topic, as one of them sees it.
type Fleet struct {
	Name  string `json:"name"`
	Topic string `json:"topic"`
	// Self is the name of the worker that answers.
	Self string `json:"self"`
	// Error says why that worker cannot use the topic. What it tells of the others may then be old.
	Error string `json:"error,omitempty"`
	// Workers are in the order of their names, and include Self.
	Workers []Member `json:"workers"`
	// Differing names the connectors whose config is not the same on every worker.
	Differing []string `json:"differing,omitempty"`
}

// Member is one worker of a fleet.
type Member struct {
	Worker  string    `json:"worker"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Admin is the address of its admin server, if it has one.
	Admin string `json:"admin,omitempty"`
	// AgeSeconds is the age of its last report.
	AgeSeconds float64 `json:"age_seconds"`
	// Silent says that it has stopped reporting without saying that it would.
	Silent   bool      `json:"silent"`
	Spool    *Spool    `json:"spool,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
}

// Task is a connector on one worker of a fleet. Its times are by the clock of the worker that answers.
type Task struct {
	Worker string `json:"worker"`
	// AgeSeconds and Silent are as the worker's.
	AgeSeconds float64 `json:"age_seconds"`
	Silent     bool    `json:"silent"`
	Connector
}

// Outcome is what one worker made of a command.
type Outcome struct {
	Worker string `json:"worker"`
	OK     bool   `json:"ok"`
	// Message says what was done, or why not.
	Message string `json:"message"`
	// Reloaded is set for a reload that was applied, and Problems for one that was refused whole.
	Reloaded *Reloaded `json:"reloaded,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	Skipped  *Skipped  `json:"skipped,omitempty"`
}

// Changed answers a pause, a resume, a stop or a restart.
type Changed struct {
	// Workers has an outcome for each worker that has the connector. Outside a fleet that is one.
	Workers []Outcome `json:"workers"`
	// Notices say what the command did not reach, or how long it lasts.
	Notices []string `json:"notices,omitempty"`
}
