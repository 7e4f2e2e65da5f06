"""The backend for a BART in int8 on a CPU. Its graphs are built from the weights when they are first needed."""
