"""The CLI's commands. A module is imported only when one of its commands is needed."""
