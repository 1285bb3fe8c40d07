"""Writes an OCI image archive that urunc boots under containerd (OCI Image Format Specification 1.1)."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping

from ..build import Image
from ..settings import Settings
from . import urunc

_MEDIA_TYPE = "application/vnd.oci.image."


def _tar(files: Mapping[str, bytes]) -> bytes:
    """Owners and times are zero, so that the same files give the same bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def oci_archive(image: Image, settings: Settings, name: str) -> bytes:
    files: dict[str, bytes] = {}

    def add_blob(kind: str, content: bytes) -> dict[str, object]:
        checksum = hashlib.sha256(content).hexdigest()
        files[f"blobs/sha256/{checksum}"] = content
        return {"mediaType": _MEDIA_TYPE + kind, "digest": f"sha256:{checksum}", "size": len(content)}

    repository = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "service"
    urunc.check(settings, f"/{repository}")
    contents = {urunc.KERNEL: image.path.read_bytes(), "urunc.json": _json(urunc.ANNOTATIONS)}
    layer = add_blob("layer.v1.tar", _tar(contents))
    process = {
        "Entrypoint": [f"/{repository}"],
        "Cmd": settings.arguments,
        "Env": urunc.variables(settings),
        "ExposedPorts": {f"{port.guest}/{port.protocol}": {} for port in settings.published_ports(image.has_network)},
    }
    platform = {"architecture": "amd64", "os": "linux"}
    configuration = {**platform, "config": process, "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}}
    manifest = {
        "schemaVersion": 2,
        "mediaType": _MEDIA_TYPE + "manifest.v1+json",
        "config": add_blob("config.v1+json", _json(configuration)),
        "layers": [layer],
        "annotations": urunc.ANNOTATIONS,
    }
    names = {
        "org.opencontainers.image.ref.name": "latest",
        "io.containerd.image.name": f"localhost/{repository}:latest",
    }
    entry = {**add_blob("manifest.v1+json", _json(manifest)), "platform": platform, "annotations": names}
    files["index.json"] = _json({"schemaVersion": 2, "manifests": [entry]})
    files["oci-layout"] = _json({"imageLayoutVersion": "1.0.0"})
    return _tar(files)
