"""Steps for other projects' pipelines."""
