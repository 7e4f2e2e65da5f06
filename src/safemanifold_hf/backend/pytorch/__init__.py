"""The backend for any device and precision, and for any backbone."""
