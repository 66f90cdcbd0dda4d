"""The dashboard. Views only translate: the apps decide, write and refuse."""
