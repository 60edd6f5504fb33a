"""Views or a notebook -> one HTML file that needs neither network nor kernel."""
