package checkpoint

// Checksum lets the fuzzer's inputs reach the parser.
var Checksum = checksum
