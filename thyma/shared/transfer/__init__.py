"""File formats: the readers behind `thyma import`, and the Markdown export."""
