"""Cases as files: folders, values, manifests and packed bytes."""
