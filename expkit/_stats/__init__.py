"""Statistics on plain arrays, which several analyses share."""
