package origin

// ParseAlone is config.Parse for text that comes from outside the worker's files: it applies none of
// the environment's overrides. The caller must have escaped every ${. Package config sets it, and
// it returns a *config.Config, which may be nil.
var ParseAlone func(data []byte) (cfg any, err error)
