from django.urls import include, path

from thyma_web import admin
from thyma_web.api import api
from thyma_web.operations import monitoring

urlpatterns = [
    path("api/v1/", api.urls),
    path("admin/", admin.site.urls),
    path("healthz", monitoring.healthz),
    path("readyz", monitoring.readyz),
    path("metrics", monitoring.metrics),
    path("", include("thyma_web.views.urls")),
]

handler400 = "thyma_web.views.errors.bad_request"
handler404 = "thyma_web.views.errors.page_not_found"
handler500 = "thyma_web.views.errors.server_error"
