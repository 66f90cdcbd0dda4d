"""Free and Pro: what each allows, and how a project gets Pro."""
