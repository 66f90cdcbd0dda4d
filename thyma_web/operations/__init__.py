"""Running the server: background jobs, migrations, monitoring and logging."""
