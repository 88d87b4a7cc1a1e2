"""What training minimises, one objective to a file. `table.py` lists them."""
