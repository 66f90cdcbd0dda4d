from django.contrib.auth.models import AbstractUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from thyma.shared.text import ids
from thyma.shared.text.user_ids import MAX_USER_ID_LENGTH


def new_project_id() -> str:
    return ids.new_id(ids.PROJECT)


def new_token_id() -> str:
    return ids.new_id(ids.TOKEN)


class User(AbstractUser):
    """A person. Admins, who run the server, are superusers."""

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="username_ignores_case")]


class TeamProjects(models.Manager["Project"]):
    def get_queryset(self) -> "models.QuerySet[Project]":
        return super().get_queryset().filter(person=None)


class Project(models.Model):
    """A team's project, or the hidden one that holds a person's own memories."""

    public_id = models.CharField(max_length=32, unique=True, default=new_project_id)
    # Not unique: a refused name would reveal another team's project.
    name = models.CharField(max_length=64)
    # In lower case. They still lead here, so that a rename breaks no script.
    former_names = ArrayField(models.CharField(max_length=64), default=list, db_default=[])
    created_at = models.DateTimeField(default=timezone.now)
    # Set on a personal project. It has no members, and only this person can reach it.
    person = models.OneToOneField(User, models.CASCADE, null=True, related_name="personal_project")
    # The projects whose shared memories are served here. An array, so that no read needs a join.
    included_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[])

    # Without personal projects, so that no list, count or admin page shows one by accident.
    objects = TeamProjects()
    with_personal = models.Manager()  # noqa: DJ012  # Not a field.

    def __str__(self) -> str:
        return self.name

    @property
    def is_personal(self) -> bool:
        return self.person_id is not None


class Role(models.TextChoices):
    OWNER = "owner"
    MEMBER = "member"
    VIEWER = "viewer"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


class LicenceSource(models.TextChoices):
    NEW_PROJECT = "new_project", "the server's plan for new projects"
    ADMIN = "admin", "granted by an admin"
    REPOSITORY = "repository", "a public repository"


class Licence(models.Model):
    """One grant of Pro to a project. `plans.plan_status_of` derives the plan from these."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="licences")
    source = models.CharField(max_length=32, choices=LicenceSource)
    created_at = models.DateTimeField(default=timezone.now)
    # The start of the grace period.
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    repository = models.CharField(max_length=300, blank=True)
    # When its forge last gave an answer, and why the repository was not eligible then.
    checked_at = models.DateTimeField(null=True, blank=True)
    problem = models.TextField(blank=True)
    # None for a repository that an admin approved by hand.
    check_due_at = models.DateTimeField(null=True, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"Pro for {self.project}"


class PlanRequest(models.Model):
    """An owner's request for Pro, optionally for a repository that could not be checked."""

    class State(models.TextChoices):
        OPEN = "open"
        APPROVED = "approved"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"

    project = models.ForeignKey(Project, models.CASCADE, related_name="plan_requests")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    message = models.TextField(blank=True)
    repository = models.CharField(max_length=300, blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    answer = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "request for Pro"
        verbose_name_plural = "requests for Pro"
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=models.Q(state="open"), name="one_open_plan_request"
            )
        ]

    def __str__(self) -> str:
        return f"Pro for {self.project}"


class PlanPolicy(models.Model):
    """The plan that a new project starts on. At most one row; without it, the defaults hold."""

    pro_for_admins = models.BooleanField("an admin's own new projects start on Pro", default=True)
    pro_for_others = models.BooleanField("everyone else's new projects start on Pro", default=False)

    class Meta:
        verbose_name = verbose_name_plural = "plan of new projects"

    def __str__(self) -> str:
        return "Plan of new projects"

    @classmethod
    def current(cls) -> "PlanPolicy":
        return cls.objects.first() or cls(pk=1)


class Token(models.Model):
    public_id = models.CharField(max_length=32, unique=True, default=new_token_id)
    # A plain SHA-256: the secret is random, and tokens must outlive a lost SECRET_KEY.
    secret_hash = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100, blank=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="tokens")
    agent = models.ForeignKey("agents.Agent", models.CASCADE, null=True, related_name="tokens")
    # The only `user_id` that it may act for.
    end_user = models.CharField(max_length=MAX_USER_ID_LENGTH, default="", db_default="")
    read_only = models.BooleanField(default=False)
    # Lets an application's token erase an end user's memories, which otherwise takes a person.
    may_erase = models.BooleanField(default=False, db_default=False)
    # Only a person's own token may purge, administer or speak as that person.
    personal = models.BooleanField(default=False)
    # Whether it reaches its person's personal memories. A service's token must not.
    with_personal = models.BooleanField(default=False, db_default=False)
    # Projects in which this account-wide token was revoked. A new invitation does not restore it.
    excluded_project_ids = ArrayField(models.BigIntegerField(), default=list)
    # The token that created this one; revoking it revokes this one too.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.public_id


class DeletedProjectToken(models.Model):
    """A token that still worked when its project was deleted. Only its holder is told so."""

    secret_hash = models.CharField(max_length=64, primary_key=True)

    def __str__(self) -> str:
        return "token of a deleted project"


class Pairing(models.Model):
    """A machine's request to join a project. It is deleted when the machine collects its token."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DENIED = "denied"

    device_code_hash = models.CharField(max_length=64, unique=True)
    user_code = models.CharField(max_length=9, unique=True)
    # Self-reported by the machine: its name, and the project to suggest to the approver.
    machine = models.CharField(max_length=100)
    wanted_project = models.CharField(max_length=64, blank=True)
    address = models.CharField(max_length=64)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    membership = models.ForeignKey(Membership, models.CASCADE, null=True, related_name="+")
    approving_token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    poll_seconds = models.IntegerField()
    polled_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.machine


class Machine(models.Model):
    """A paired machine. Its token holds its name, its person and its project."""

    token = models.OneToOneField(Token, models.CASCADE, related_name="machine")
    address = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.token.name


class LinkPurpose(models.TextChoices):
    SIGN_IN = "sign_in"
    PASSWORD = "password"


class AccountLink(models.Model):
    """A link that works once, to sign in or to choose a password. It is deleted when used."""

    secret_hash = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=16, choices=LinkPurpose)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    # The token that requested it. Revoking that token invalidates the link.
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.purpose} link for {self.user}"


class Invitation(models.Model):
    """A link that lets one person join a project. It is deleted when used or withdrawn."""

    secret_hash = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=16, choices=Role)
    note = models.CharField(max_length=100, blank=True)
    invited_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    # The token that made it; revoking that withdraws it.
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Invitation to {self.project}"


class AuditEvent(models.Model):
    """Who changed access or settings. Changes to memories have their own journal."""

    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="audit_events")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    token = models.ForeignKey(Token, models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=64)
    target = models.CharField(max_length=200, blank=True)
    details = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["project", "-created_at", "-id"], name="audit_newest_first")
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


class Throttle(models.Model):
    """Attempts in the current window. In Postgres, so that every web process shares them."""

    key = models.CharField(max_length=200, primary_key=True)
    attempts = models.IntegerField()
    resets_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key


class IdempotencyKey(models.Model):
    """The receipt of a write, which makes a retry a no-op. Holds IDs, never memory text."""

    # An Idempotency-Key has a user and expires. A write_id has a project and is permanent.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+", db_index=False)
    project = models.ForeignKey(
        Project, models.CASCADE, null=True, related_name="+", db_index=False
    )
    key_hash = models.CharField(max_length=64)
    request_hash = models.CharField(max_length=64, blank=True)
    receipt = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "key_hash"], name="one_receipt"),
            models.UniqueConstraint(fields=["project", "key_hash"], name="one_lasting_receipt"),
        ]

    def __str__(self) -> str:
        return self.key_hash
