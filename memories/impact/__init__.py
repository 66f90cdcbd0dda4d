"""What Thyma was observed to do for a project: the Impact page and `thyma report`."""
