"""Text to unit vectors, with a local ONNX model that is loaded on first use."""

import ctypes
import logging
import re
import string
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from memories.search import model_files
from memories.search.model_files import ModelFiles, ModelUnavailable
from thyma.shared.text.terms import UNSPACED

logger = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

MAX_TOKENS = 192
_RETRY_AFTER_SECONDS = 30
# Three quarters of the real words that the default model splits reach this; 2% of random letters.
_LETTERS_PER_TOKEN = 2.5
_UNRELATED_TEXTS = (
    "The choir rehearses in the chapel on Thursday evenings",
    "Rotate the signing key before the certificate expires",
    "Knead the dough until it is smooth and elastic",
    "Quarterly tax returns are filed by the accountant",
    "Glaciers carved these valleys long ago",
    "The parser rejects a trailing comma",
)
_UNKNOWN_CHARACTER = "\U00013000"
_RUSSIAN_WORD = "правительство"
_LATIN = re.compile("[a-zA-Z\u00c0-\u024f]")
_NOT_LATIN = re.compile(r"[^\W\u0000-\u024f\u1e00-\u1eff]")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


@dataclass(frozen=True)
class Encoded:
    """A text's tokens, each with its vector."""

    ids: list[int]
    tokens: Vectors

    @property
    def vector(self) -> Vectors:
        return unit(self.tokens.mean(axis=0))


class Embedder:
    def __init__(self, files: ModelFiles) -> None:
        self.label = files.label
        try:
            self._load(files)
            probes = np.stack([self.encode(text).vector for text in _UNRELATED_TEXTS])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ModelUnavailable(f"Cannot load {files.network}", error) from error
        # Some models give even unrelated texts a high cosine, so scores are measured from this
        # baseline.
        self._baseline = float(np.median((probes @ probes.T)[np.triu_indices(len(probes), 1)]))

    def _load(self, files: ModelFiles) -> None:
        # Imported here, so that processes which never embed do not pay for them.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._special_ids = set(self._tokenizer.encode("").ids)
        self._ignored_ids = set(self.token_ids(" ".join(string.punctuation + _UNKNOWN_CHARACTER)))
        russian = [
            token for token in self.token_ids(_RUSSIAN_WORD) if token not in self._ignored_ids
        ]
        self._multilingual = 0 < len(russian) < len(_RUSSIAN_WORD) / 2

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # An arena never returns memory to the operating system.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            files.network, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]

    def token_ids(self, text: str) -> list[int]:
        """Without the special tokens that start and end a text."""
        return [
            token for token in self._tokenizer.encode(text).ids if token not in self._special_ids
        ]

    def content_token_ids(self, text: str) -> set[int]:
        """The text's tokens, except punctuation and the unknown token."""
        return set(self.token_ids(text)) - self._ignored_ids

    def knows_word(self, word: str) -> bool:
        return len(self.token_ids(word)) == 1 and bool(self.content_token_ids(word))

    def knows_parts_of(self, word: str) -> bool:
        """Whether it splits into long pieces, as a rare word does and gibberish does not."""
        is_readable = word.isalpha() and bool(self.content_token_ids(word))
        return is_readable and len(word) >= _LETTERS_PER_TOKEN * len(self.token_ids(word))

    def can_read(self, text: str) -> bool:
        """Whether the model knows the text's script. Texts in unknown scripts all look alike."""
        if not self.content_token_ids(text):
            return False
        if text.isascii() or self._multilingual:
            return True
        # One Han character says about as much as three letters.
        foreign = len(_NOT_LATIN.findall(text)) + 2 * len(_UNSPACED.findall(text))
        return foreign <= len(_LATIN.findall(text))

    def encode(self, text: str) -> Encoded:
        # One at a time: in a batch, a quantised model's output depends on the other texts.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        (tokens,) = self._session.run(None, feed)[0]
        return Encoded(ids[0].tolist(), tokens.reshape(ids.size, -1).astype(np.float32, copy=False))

    def similarity(self, cosines: Vectors) -> Vectors:
        """About 0 for unrelated texts and 1 for the same text, whatever the model."""
        return (cosines - np.float32(self._baseline)) / np.float32(1 - self._baseline)


# Inference runs on these, so that it overlaps with a request's database queries.
threads = ThreadPoolExecutor(settings.WEB_THREADS, "embedder")
_lock = threading.Lock()
_loaded: dict[ModelFiles, Embedder] = {}
_failures: dict[ModelFiles, tuple[float, str]] = {}


def shared(files: ModelFiles | None) -> Embedder | None:
    """This process's cached instance of a model, or None if it is missing or fails to load."""
    if files is None or files in _loaded:
        return _loaded[files] if files else None
    with _lock:
        if files not in _loaded and not failure(files):
            try:
                _loaded[files] = Embedder(files)
            except ModelUnavailable as error:
                logger.warning("Searching by keyword only. %s", error)
                _failures[files] = (time.monotonic() + _RETRY_AFTER_SECONDS, str(error))
    return _loaded.get(files)


def current() -> Embedder | None:
    return shared(model_files.find_configured())


def failure(files: ModelFiles) -> str:
    until, cause = _failures.get(files, (0, ""))
    return cause if time.monotonic() < until else ""


def release_freed_memory() -> None:
    """Ask glibc to return freed memory to the system, which it does not do by itself."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
