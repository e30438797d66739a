package mockserver

import (
	"net/http"
	"strings"
)

// Handler does the work of one route.
type Handler func(*Request) *Reply

// Routes maps [http.ServeMux] patterns, each with a method, to their handlers.
type Routes map[string]Handler

// route is what a request matched. The zero value means that it matched nothing.
type route struct {
	pattern string // as it is written in routes
	handle  Handler
}

// ServeHTTP lets a route be registered on a ServeMux. It writes nothing, because the
// server calls handle itself, after the limiters and any fault.
func (route) ServeHTTP(http.ResponseWriter, *http.Request) {}

// router finds a request's route.
type router struct{ mux *http.ServeMux }

// newRouter serves table below BasePath.
func newRouter(basePath string, table Routes) router {
	mux := http.NewServeMux()
	for pattern, handle := range table {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+basePath+path, route{pattern, handle})
	}
	return router{mux}
}

// find returns the route for raw and sets raw's path values. It returns the zero route
// where ServeMux would redirect, answer 405 or treat HEAD as GET, so that the caller
// can answer with its own 404.
func (rt router) find(raw *http.Request) route {
	found, _ := rt.mux.Handler(raw)
	matched, isRoute := found.(route)
	if !isRoute || raw.Method == http.MethodHead {
		return route{}
	}
	rt.mux.ServeHTTP(nil, raw) // unlike Handler, this sets the path values
	return matched
}
