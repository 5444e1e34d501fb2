"""A device profile: one of ours by name, or a JSON object with the fields that differ."""

from pathlib import Path

import msgspec

from runtime.errors import InputError, listing, suggest
from runtime.ops.cost import PROFILES, Profile
from runtime.readers.bundle import File
from runtime.readers.json_files.typed import typed
from runtime.readers.json_text import parse_json


def read_profile(name_or_path: str | Path) -> Profile:
    path = Path(name_or_path)
    if str(name_or_path) not in PROFILES and path.is_file():
        return _from_json(File.at(path), path.stem)
    return parse_profile(str(name_or_path))


def parse_profile(name_or_json: str) -> Profile:
    if name_or_json.lstrip().startswith("{"):
        content = name_or_json.encode(errors="replace")
        return _from_json(File.of("profile", content), "custom")
    if name_or_json not in PROFILES:
        cure = suggest(name_or_json, PROFILES, f"Use one of {listing(PROFILES)}, or your own JSON.")
        raise InputError(f"Profile {name_or_json!r}", "there is no such profile", cure)
    return PROFILES[name_or_json]


def _from_json(file: File, name: str) -> Profile:
    raw = parse_json(file)
    profile = typed(raw, Profile, ("profile",))
    return profile if "name" in raw else msgspec.structs.replace(profile, name=name)
