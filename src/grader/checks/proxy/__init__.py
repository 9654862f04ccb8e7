"""Proxies for objects in a child process, and the RPC client that operates on them."""
