"""Everything that depute keeps in Redis. No other package names a key or sends a command."""
