"""What every analysis asks of a table: how its runs ended, which cells exist, and what its columns mean."""
