"""Who may sign in. A key is random and shown once; the gallery keeps only its hash."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from pipeline.gallery import codec, tables
from pipeline.gallery.audit import audit_row
from pipeline.gallery.reading import NotFound, json_row, json_rows
from pipeline.gallery.store import Changes, Store
from stages.errors import InputError

Role = Literal["viewer", "operator", "admin"]
_MAX_NAME = 64
_EVERYONE, _FIRST_USE = "everyone", "first-use"


@dataclass(frozen=True, order=True)
class Account:
    name: str
    role: Role


def key_hash(key: str) -> str:
    return hashlib.sha256(key.strip().encode(errors="replace")).hexdigest()


def all_accounts(store: Store) -> dict[str, Account]:
    return {hashed: Account(**facts) for hashed, facts in json_rows(store, tables.ACCOUNTS).items()}


def find_account(store: Store, hashed: str) -> Account | None:
    facts = json_row(store, tables.ACCOUNTS, hashed)
    return Account(**facts) if facts else None


def add_account(store: Store, who: str, name: str, role: Role) -> str:
    """Gives the new key."""
    if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME):
        raise InputError(f"An account's name is 1 to {_MAX_NAME} printable characters.")
    if any(account.name == name for account in all_accounts(store).values()):
        raise InputError(f"There is an account '{name}' already. To change its key or role, remove it first.")
    key = f"reid_{secrets.token_urlsafe(32)}"
    added = {(tables.ACCOUNTS, key_hash(key)): codec.as_json({"name": name, "role": role})}
    ended = _ending(_FIRST_USE) if role == "admin" else {}
    store.post(added | ended | audit_row(who, "add-account", account=name, role=role))
    return key


def remove_account(store: Store, who: str, name: str) -> None:
    store.post(
        {(tables.ACCOUNTS, _hash_of(store, name)): None, **audit_row(who, "remove-account", account=name)}
    )


def has_admin(store: Store) -> bool:
    return any(account.role == "admin" for account in all_accounts(store).values())


def sign_out(store: Store, who: str, name: str = "") -> None:
    """Ends an account's sign-ins on every console or, without a name, everyone's."""
    store.post(
        _ending(_hash_of(store, name) if name else _EVERYONE) | audit_row(who, "sign-out", account=name)
    )


def sign_outs(store: Store, hashed: str | None) -> list[bytes | None]:
    """A sign-in ends when this changes. None stands for the first-use link."""
    return store.get(tables.SIGN_OUTS, [_EVERYONE, hashed or _FIRST_USE])


def _ending(key: str) -> Changes:
    return {(tables.SIGN_OUTS, key): secrets.token_bytes(8)}


def _hash_of(store: Store, name: str) -> str:
    for hashed, account in all_accounts(store).items():
        if account.name == name:
            return hashed
    raise NotFound(f"There is no account '{name}'.")
