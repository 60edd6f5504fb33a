"""Run a target on configurations and instances, and record every run."""
