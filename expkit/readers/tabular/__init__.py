"""From a table of cells to runs, fronts or traces. `normalize` calls the stages for one file in their order."""
