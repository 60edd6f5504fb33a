"""From a table of cells to runs, fronts or traces: header, types, roles and layouts."""
