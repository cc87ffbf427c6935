"""Who may sign in. A key is random and shown once; the gallery keeps only its hash."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from pipeline.gallery import codec, tables
from pipeline.gallery.audit import audit_row
from pipeline.gallery.reading import json_row, json_rows
from pipeline.gallery.store import Store
from stages.errors import InputError

Role = Literal["viewer", "admin"]
_MAX_NAME = 64


@dataclass(frozen=True)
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
    store.post(added | audit_row(who, "add-account", account=name, role=role))
    return key


def remove_account(store: Store, who: str, name: str) -> None:
    hashes = [hashed for hashed, account in all_accounts(store).items() if account.name == name]
    if not hashes:
        raise InputError(f"There is no account '{name}'.")
    store.post({(tables.ACCOUNTS, hashes[0]): None, **audit_row(who, "remove-account", account=name)})
