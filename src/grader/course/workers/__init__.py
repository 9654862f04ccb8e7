"""Worker processes that grade submissions, locally or on a Dask cluster."""
