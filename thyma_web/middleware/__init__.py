"""All middleware. `settings.MIDDLEWARE` lists the Django ones, and `asgi` stacks the ASGI ones."""
