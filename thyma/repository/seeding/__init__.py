"""`thyma seed`: turning what a repository already says into memories."""
