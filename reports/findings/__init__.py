"""The defects that we know in runtimes and model tools, and the results that show them."""
