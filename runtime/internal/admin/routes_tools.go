package admin

// toolRoutes are the guarded routes for offsets, plugins and logging.
func (a *api) toolRoutes() map[string]methods {
	return map[string]methods{
		"/v1/connectors/{name}/offsets":              {"GET": a.named(a.showOffsets), "POST": a.named(a.moveOffsets)},
		"/connectors/{name}/offsets":                 {"GET": a.named(a.offsets), "PATCH": a.named(a.alterOffsets), "DELETE": a.named(a.resetOffsets)},
		"/connector-plugins":                         {"GET": a.listPlugins},
		"/connector-plugins/{class}/config":          {"GET": a.pluginConfig},
		"/connector-plugins/{class}/config/validate": {"PUT": a.validateConfig},
		"/admin/loggers":                             {"GET": a.loggers},
		"/admin/loggers/{logger}":                    {"GET": a.logger, "PUT": a.setLogger},
	}
}
