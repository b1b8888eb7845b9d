"""The workflows that come with depute. Copy one into `.depute/flows/` to change it."""
