"""The REST API."""

PREFIX = "/api/v1"
