"""The library's own calls, carried over HTTP to `evoca serve`."""
