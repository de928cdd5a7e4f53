"""Ways to turn one problem into candidates."""
