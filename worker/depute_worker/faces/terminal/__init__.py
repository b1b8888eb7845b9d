"""What is drawn only for a person at a terminal: Markdown, and the screens of `depute review`."""
