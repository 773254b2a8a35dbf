"""Tables from frames, text files, workbooks and Parquet."""
