"""Pictures of single graphs, and of the nodes that matter in a cohort."""
