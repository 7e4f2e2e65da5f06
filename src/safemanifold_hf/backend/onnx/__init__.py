"""The backend for a BART in int8 on a CPU. Its graphs are exported from the torch modules, and hold no weights."""
