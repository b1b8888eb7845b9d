"""`depute connect`: setting up a host, which is an agent or an editor that delegates to depute."""
