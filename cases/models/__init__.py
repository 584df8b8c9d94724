"""Building, walking and posing models."""
