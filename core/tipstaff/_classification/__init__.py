"""The classification gate: labels on assets, detectors on text, and redaction."""
