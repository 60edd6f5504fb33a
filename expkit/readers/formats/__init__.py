"""A module for each format or tool."""
