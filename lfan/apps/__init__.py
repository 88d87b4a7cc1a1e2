"""What users do with models and runs."""
