"""Build the lesson page: a static site for one exercise."""
