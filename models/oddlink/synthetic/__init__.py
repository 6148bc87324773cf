"""Made-up data with known anomalies."""
