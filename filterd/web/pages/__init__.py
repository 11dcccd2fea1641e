"""Each view takes the service and the fields of a request, and returns a page. It may block."""
