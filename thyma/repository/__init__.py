"""What Thyma knows of the checkout: paths, staleness, branches and seeding."""
