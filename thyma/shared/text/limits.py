"""Size limits, with text measured in UTF-8 bytes. Larger input is refused, never truncated."""

KIB = 1024
MEMORY_BYTES = 16 * KIB
MESSAGE_BYTES = 16 * KIB
QUERY_BYTES = 16 * KIB
NOTE_BYTES = 256 * KIB
REQUEST_BYTES = 4 * KIB * KIB
FILE_BYTES = 4 * KIB * KIB
BATCH_MEMORIES = 1000
IMPORT_BATCH = 500
MAX_SEED_ENTRIES = 5000
MAX_LOADED = 5000
MAX_CUES = 12
CUE_LENGTH = 300
MAX_PATHS = 50
PATH_LENGTH = 300
# A memory file above this share of its limit is nearly full.
FILE_NEARLY_FULL = 0.8
# A memory file's report lists at most this many unloaded entries.
UNLOADED_REPORTED = 50
# How much of a failed command is kept, for comparing it with later ones.
STEP_WORDS = 40
STEP_WORD_LENGTH = 200


def describe_size(size: int) -> str:
    for unit, name in ((KIB**3, "GiB"), (KIB**2, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size} bytes"
