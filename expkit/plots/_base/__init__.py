"""What all figures are made of: traces, axes and layouts."""
