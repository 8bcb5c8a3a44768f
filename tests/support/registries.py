"""Package indexes on loopback. As on the real ones, an index sends its clients to another host for the files."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

PACKAGES = ("base", "extra")


def _tar(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def _put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def _wheel(folder, files, name):
    wheel, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    _put(folder / f"simple/{name}/index.html", f'<!DOCTYPE html><a href="{files}/{wheel}">{wheel}</a>')


def _npm(folder, files, name):
    manifest = {"name": name, "version": "1.0.0"}
    data = _tar({"package/package.json": json.dumps(manifest), "package/index.js": ""})
    digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
    release = manifest | {"dist": {"tarball": f"{files}/{name}.tgz", "integrity": f"sha512-{digest}"}}
    _put(folder / f"{name}.tgz", data)
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    _put(folder / f"npm/{name}", json.dumps(listing))


def _crate(folder, files, name):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    data = _tar({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": ""})
    entry = {
        "name": name,
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(data).hexdigest(),
    }
    _put(folder / f"{name}.crate", data)
    _put(folder / f"crates/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry))
    _put(folder / "crates/config.json", json.dumps({"dl": f"{files}/{{crate}}.crate"}))


def publish(folder, home, index, files):
    """Fills the folder that both servers serve, and points the user's own settings at the index."""
    for name in (*PACKAGES, "itoa"):
        for ecosystem in (_wheel, _npm, _crate):
            ecosystem(folder, f"http://{files}", name)
    _put(home / ".config/pip/pip.conf", f"[global]\nindex-url = http://{index}/simple\n")
    _put(home / ".config/uv/uv.toml", f'[[index]]\nurl = "http://{index}/simple"\ndefault = true\n')
    _put(
        home / ".npmrc", f"registry=http://{index}/npm/\naudit=false\n//{index}/npm/:_authToken=TOP-SECRET\n"
    )
    mirror = f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+http://{index}/crates/"\n'
    _put(home / ".cargo/config.toml", mirror)
