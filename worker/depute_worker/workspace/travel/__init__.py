"""Code on its way to another machine, and a result on its way back."""
