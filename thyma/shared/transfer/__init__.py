"""Files of memories, read and written without a server: `import`, and the Markdown export."""
