"""How to judge: the pytest plugin, backends, isolation, comparison and the command line."""
