"""What stands behind `tipstaff.integration`."""
