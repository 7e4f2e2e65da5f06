"""The moderation service: our own routes, and those that other services' clients expect."""
