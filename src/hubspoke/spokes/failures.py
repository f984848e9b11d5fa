"""Names the real cause when a model does not load."""

import errno
import zipfile
from pathlib import Path

from huggingface_hub import errors
from safetensors import SafetensorError, safe_open

from hubspoke.errors import InputError

_LFS_POINTER = b"version https://git-lfs"
_READ_ONLY = errno.EACCES, errno.EROFS, errno.ENOTDIR
_CONNECTION = "Check the name and the connection."


def unloadable(name: str, error: BaseException, hint: str) -> InputError:
    """The error for a model that did not load. It names the cause, or else gives `hint`."""
    causes = [error]
    while (earlier := causes[-1].__cause__ or causes[-1].__context__) and earlier not in causes:
        causes.append(earlier)

    def has(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if has(errors.GatedRepoError):
        return InputError(
            f'"{name}" is gated. Accept its terms on its page at huggingface.co, and log in with '
            "`hf auth login`."
        )
    if has(errors.RevisionNotFoundError):
        return InputError(f'"{name}" has no such revision. After @, write a commit, tag or branch.')
    refusals = (cause for cause in causes if getattr(cause, "errno", None) in _READ_ONLY)
    if not Path(name).is_absolute() and (refusal := next(refusals, None)):
        return InputError(
            f'"{name}" cannot be downloaded ({refusal}). Set HF_HOME to a folder that can be '
            "written."
        )
    if Path(name).is_absolute() and (fault := _damaged_file(Path(name))):
        return InputError(fault)
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
    is_remote = has(errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.HFValidationError)
    if (is_remote or has(ConnectionError)) and not has(errors.RemoteEntryNotFoundError):
        hint = f"{_CONNECTION} {hint}"
    return InputError(f'"{name}" did not load ({reason}). {hint}')


def require_vocabulary(name: str, tokenizer: object) -> None:
    """Raises `InputError` if the tokenizer has only special tokens.

    transformers builds such a one for a checkpoint that has no tokenizer files.
    """
    if not hasattr(tokenizer, "get_added_vocab") or not hasattr(tokenizer, "get_vocab"):
        return
    special = {*tokenizer.get_added_vocab(), *getattr(tokenizer, "all_special_tokens", ())}
    if len(tokenizer.get_vocab().keys() - special) <= 2:
        raise InputError(
            f'"{name}" has no tokenizer files, so every word would be unknown to it. Save its '
            "tokenizer into its folder, with save_pretrained."
        )


def _damaged_file(folder: Path) -> str | None:
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    weights = [path for path in paths if path.suffix == ".safetensors"]
    # A clone may well have left out the weights in other formats.
    weights = weights or [path for path in paths if path.suffix in (".bin", ".pth", ".pt")]
    for path in (*weights, *(file for file in paths if file.suffix in (".json", ".model"))):
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
        if start == _LFS_POINTER:
            return f"{path} is a Git LFS pointer, not the file. Run `git lfs pull` in {folder}."
        if path in weights and _is_cut(path, start):
            return f"{path} is cut short or damaged. Copy or save it again."
    return None


def _is_cut(path: Path, start: bytes) -> bool:
    if path.suffix != ".safetensors":
        return not start or (start.startswith(b"PK") and not zipfile.is_zipfile(path))
    try:
        with safe_open(path, "np"):
            return False
    except SafetensorError:
        return True
