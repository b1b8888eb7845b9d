"""The user's side of landing: their branch, the folder where it is checked out, and a commit's message."""
