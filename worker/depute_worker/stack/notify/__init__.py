"""Getting alerts to the people and programs that `[notify]` names."""
