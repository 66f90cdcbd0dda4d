"""The objects that a route's or a page's URL names."""

from tests.support.clients import ok


class Scene(dict):
    """Makes each when it is first asked for, since most URLs name only one."""

    def __init__(self, known, **makers):
        super().__init__(known)
        self._makers = makers

    def __missing__(self, name):
        self[name] = self._makers[name]()
        return self[name]

    def fill(self):
        """Make all of them, so that a list has something to show."""
        for name in self._makers:
            self[name]


def trashed_memory_id(api):
    trashed = api.learn("ops", "A deleted fact")
    ok(api.delete(f"memories/{trashed['id']}"))
    return trashed["id"]


def included_project_id(api):
    other = ok(api.post("/projects", json={"name": "conventions"}))["id"]
    ok(api.put(f"includes/{other}"))
    return other
