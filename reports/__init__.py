"""What people read: the results format and its renderers."""
