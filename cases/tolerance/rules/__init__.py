"""The error rule of each operator. Every module here is imported when one is first looked up."""
