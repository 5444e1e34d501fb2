"""Judges the flight-recorder dumps of a real job."""
