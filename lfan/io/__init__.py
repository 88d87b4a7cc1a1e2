"""Reading and writing files safely: size limits, atomic writes, and unpickling without running code."""
