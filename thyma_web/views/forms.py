"""Forms for memories, and what all forms share."""

from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict

from memories.history import HistoryEntry
from memories.lists import apply_difference
from memories.models import Memory, MemoryType
from memories.writes.drafts import REQUIRED_FIELDS, Words, fields_of, words_of

# In the order in which people meet them.
TYPES = (MemoryType.SEMANTIC, MemoryType.PROCEDURAL, MemoryType.NOTE, MemoryType.EPISODIC)
TYPE_CHOICES = [(each.value, each.label.capitalize()) for each in TYPES]


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_tags(typed: str) -> list[str]:
    return [tag.strip() for tag in typed.split(",") if tag.strip()]


class TextField(forms.CharField):
    """A textarea that keeps whitespace, and converts the browser's CR LF line breaks to LF."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, strip=False, widget=forms.Textarea({"rows": 2}), **options)

    def to_python(self, value: Any) -> str:
        return _unix_lines(super().to_python(value) or "")


class LinesField(forms.Field):
    """A list of texts, one on each line."""

    def __init__(self, *, placeholder: str, **options: Any) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": placeholder})
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


class MemoryForm(forms.Form):
    title = forms.CharField(required=False)
    when = TextField()
    then = TextField()
    text = TextField()
    cues = LinesField(
        label="Cues: example tasks that will need it", placeholder="Two or three, one on each line"
    )
    paths = LinesField(
        label="Paths: files to show it at", placeholder="One glob on each line: src/billing/**"
    )
    tags = forms.CharField(
        required=False, widget=forms.TextInput({"placeholder": "Separated by commas"})
    )
    pinned = forms.BooleanField(required=False, label="Pin in every briefing")
    private = forms.BooleanField(required=False, label="Keep from other agents and members")

    def typed_words(self, memory_type: MemoryType) -> Words:
        return Words(**{name: self.cleaned_data[name] for name in fields_of(memory_type)})

    def typed_tags(self) -> list[str]:
        return split_tags(self.cleaned_data["tags"])

    def require_words(self, memory_type: MemoryType) -> None:
        for name in REQUIRED_FIELDS[memory_type]:
            if not self.cleaned_data[name].strip():
                self.add_error(name, f"Every {memory_type.label} needs this.")


class NewMemoryForm(MemoryForm):
    type = forms.ChoiceField(choices=TYPE_CHOICES, initial=TYPES[0], widget=forms.RadioSelect)

    def clean(self) -> None:
        if not self.errors:
            self.require_words(MemoryType(self.cleaned_data["type"]))


class EditMemoryForm(MemoryForm):
    version = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, memory: Memory) -> None:
        self.type = MemoryType(memory.type)
        self.stored = words_of(self.type, memory.content).given()
        flags = {"pinned": memory.pinned, "private": memory.private, "version": memory.version}
        lists = {"tags": ", ".join(memory.tags), "cues": memory.cues, "paths": memory.paths}
        initial = self.stored | flags | lists
        super().__init__(data, initial=initial, auto_id=f"{memory.public_id}-%s")

    def clean(self) -> None:
        if not self.errors:
            self.require_words(self.type)

    def word_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name in self.stored]

    def changed_words(self) -> Words:
        """Only the fields that changed, so that untouched text keeps its line endings."""
        typed = self.typed_words(self.type).given()
        return Words(**{k: v for k, v in typed.items() if v != _unix_lines(self.stored[k])})

    def changed_tags(self) -> list[str] | None:
        # A stored tag may hold a comma, and would not survive being split.
        return self.typed_tags() if "tags" in self.changed_data else None

    def moved_onto(self, memory: Memory, opened: HistoryEntry | None) -> "EditMemoryForm":
        """A form with the edits made since revision `opened`, applied to the current memory."""
        data = QueryDict(mutable=True)
        data.update(
            {
                name: str(self.fields[name].prepare_value(value))
                for name, value in self.cleaned_data.items()
            }
        )
        data["version"] = str(memory.version)
        if opened and opened.content:
            was = vars(opened.state) | words_of(self.type, opened.content).given()
            now = EditMemoryForm(None, memory).initial
            for name in (*self.stored, "pinned", "private"):
                if data[name] == _unix_lines(str(was[name])):
                    data[name] = str(now[name])
            had = split_tags(", ".join(opened.state.tags))
            data["tags"] = ", ".join(apply_difference(memory.tags, had, self.typed_tags()))
            for name in ("cues", "paths"):
                lines = apply_difference(now[name], was[name], self.cleaned_data[name])
                data[name] = "\n".join(lines)
        return EditMemoryForm(data, memory)


class FilterForm(forms.Form):
    q = forms.CharField(required=False)
    type = forms.ChoiceField(required=False, choices=[("", "All"), *TYPE_CHOICES])
    tag = forms.CharField(required=False)
    pinned = forms.BooleanField(required=False)
    since = forms.DateField(required=False, label="From")
    until = forms.DateField(required=False, label="To")
    session = forms.CharField(required=False)
    user_id = forms.CharField(required=False, strip=False, empty_value=None)


class NameForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}))
