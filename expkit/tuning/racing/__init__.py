"""F-Race: its tests, live and replayed."""
