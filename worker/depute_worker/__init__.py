"""The part of depute that runs agents: drivers, workspaces, jobs, the stack and the faces over them."""
