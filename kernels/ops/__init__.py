"""The reference kernels. Every module here is imported when a kernel is first looked up."""
