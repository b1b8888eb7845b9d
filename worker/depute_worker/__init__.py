"""The part of depute that runs agents: drivers, workspaces, the engine and the faces over them."""
