"""Standbys: agents that their monitors keep frozen after an attempt, for the conversation's next one."""
