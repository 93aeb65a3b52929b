"""From run records and explanations to tables, plots and pages."""
