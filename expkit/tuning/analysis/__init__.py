"""What a table of tuning runs shows: its history, and which parameters matter."""
