"""The HTTP API and the web page. `app.ROUTES` lists every route."""
