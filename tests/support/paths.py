"""Where the tests' data lie."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "tests" / "reference"
STORED = ROOT / "tests" / "stored"
