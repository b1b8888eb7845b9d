"""The routes under `/api`: parse, call the client, show."""
