"""The learning stage: graphs and their centralities in, models and scores out."""
