"""From a whole model to the nodes at fault. docs/locate.md describes the method."""
