"""Compile a project: modules that students complete, with a pytest or unittest suite."""
