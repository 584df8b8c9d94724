"""How to judge: backends, workers, the judge, the pytest plugin and the command line."""
