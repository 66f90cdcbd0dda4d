"""Asking GitHub and GitLab, anonymously, whether a repository is public and names a project."""
