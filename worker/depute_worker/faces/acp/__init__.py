"""`depute acp`: depute as an editor's agent. A prompt is a job, and a session is a conversation."""
