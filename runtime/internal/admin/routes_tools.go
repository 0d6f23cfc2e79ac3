package admin

// toolRoutes are the guarded routes for offsets, plugins and logging.
func (a *api) toolRoutes() map[string]methods {
	return map[string]methods{
		"/connectors/{name}/offsets":                 {"GET": a.named(a.offsets), "PATCH": a.named(a.alterOffsets), "DELETE": a.named(a.resetOffsets)},
		"/connector-plugins":                         {"GET": a.listPlugins},
		"/connector-plugins/{class}/config/validate": {"PUT": nil},
	}
}
