"""The Go Text Protocol, version 2, with the extensions that Go clients use."""
