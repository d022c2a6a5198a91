"""Reads the site's secret, which lives outside the warehouse, and derives keys from it."""

import hmac
import os
import secrets

from ewmodels.errors import UserError
from ewmodels.progress import log
from ewmodels.settings.serving import KEY_VARIABLE
from ewmodels.settings.site import Settings

LEAST_LENGTH = 32


def key_for(settings: Settings, purpose: str, create: bool) -> bytes | None:
    """Derive the key for one purpose, or return None if there is no secret and `create` is false.

    Each purpose has its own key, so that no pseudonym can be matched to an erasure record.
    """
    file = settings.privacy.key_file
    where, secret = f"${KEY_VARIABLE}", os.environ.get(KEY_VARIABLE)
    if not secret:
        if file.is_relative_to(settings.warehouse.path):
            raise UserError(f"The key {file} is inside the warehouse. Set `privacy.key_file` to a path outside it.")
        try:
            if not file.exists():
                if not create:
                    return None
                with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
                    new.write(secrets.token_hex(32) + "\n")
                log.info(f"Made the key {file}. Back it up, apart from the warehouse.")
            where, secret = str(file), file.read_text()
        except OSError as error:
            raise UserError(f"Cannot use the key {file}: {error.strerror}. Check `privacy.key_file`.") from None
    if len(secret.strip()) < LEAST_LENGTH:
        raise UserError(f"The key in {where} is under {LEAST_LENGTH} characters. `openssl rand -hex 32` makes one.")
    return hmac.digest(secret.strip().encode(), purpose.encode(), "sha256")


def keyed_hash(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()
