"""The model benchmark."""
