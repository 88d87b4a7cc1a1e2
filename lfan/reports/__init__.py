"""What people see in a browser: the reports and the demo page."""

from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
