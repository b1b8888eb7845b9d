"""What the methods of `Client` are made of. None of it is public."""
