"""One log format a file. `catalog` lists them."""
