"""What follows a fit: checks, remedies, robust errors, calibration, validation."""
