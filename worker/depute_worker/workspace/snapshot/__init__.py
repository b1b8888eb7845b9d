"""Measuring a folder before and after a job."""
