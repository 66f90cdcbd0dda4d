from django.apps import AppConfig


class ProjectsConfig(AppConfig):
    name = "projects"
    # The admin files its users and audit log under this name too.
    verbose_name = "Server"
