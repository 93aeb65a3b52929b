"""The few things that the cache asks of its storage, on a disk or in an S3 bucket. Failures are OSErrors."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from http.client import responses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from acgl.errors import AcglError
from acgl.runtime.paths import PathLike, atomic_path, cache_folder, cache_url

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

_CREDENTIALS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID")
# Parts of a signed request, and anything that looks like a key or a token from elsewhere than the environment.
_LIKE_A_SECRET = r"(?i:credential|signature|token)=\S+|://[^/\s]*@|[A-Z0-9]{16,}|(?=[\w/+=]*\d)[\w/+=]{30,}"


@dataclass(frozen=True)
class DiskFolder:
    """A folder of the cache on a disk."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    def names(self) -> list[str]:
        """Return the names of the files. A folder that is missing or closed to us has none."""
        try:
            return os.listdir(self.path)  # noqa: PTH208, as thousands of Path objects would take longer than a lookup
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []

    def size_and_time(self, name: str) -> tuple[int, float]:
        facts = (self.path / name).stat()
        return facts.st_size, facts.st_mtime

    def open(self, name: str) -> Any:
        return (self.path / name).open("rb")

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write(self, name: str, content: Any, durable: bool = False) -> None:
        """The file appears only when complete. With `durable`, it has also reached the disk."""
        with atomic_path(self.path / name) as temporary, temporary.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def remove(self, name: str) -> None:
        (self.path / name).unlink()


@dataclass(frozen=True)
class BucketFolder:
    """A folder of the cache in an S3 bucket."""

    system: "FileSystem"
    prefix: str

    @classmethod
    def connect(cls, prefix: str) -> Self:
        """Open a bucket. The AWS library finds the credentials, so they never pass through acgl."""
        from pyarrow import fs

        bucket = prefix.partition("/")[0]
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        try:
            region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket))
            system = fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_delayed_open=True)
        except (OSError, ValueError) as error:
            raise _unreachable(prefix, error) from None
        # A server gives its reasons for refusing a listing, but none for refusing a question about the bucket.
        cls(system, f"{prefix}/centralities").names()
        with suppress(OSError):  # a policy may grant one prefix and not the bucket
            if system.get_file_info(bucket).type == fs.FileType.NotFound:
                raise AcglError(f"There is no bucket {bucket}. Create it, or name another with --cache.")
        return cls(system, prefix)

    def __str__(self) -> str:
        return f"s3://{self.prefix}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}/{name}")

    def names(self) -> list[str]:
        from pyarrow.fs import FileSelector

        try:
            return [entry.base_name for entry in self.system.get_file_info(FileSelector(self.prefix, True))]
        except OSError as error:
            raise _unreachable(self.prefix, error) from None

    def size_and_time(self, name: str) -> tuple[int, float]:
        facts = self.system.get_file_info(f"{self.prefix}/{name}")
        if not facts.is_file:
            raise FileNotFoundError(name)
        return facts.size, facts.mtime.timestamp()

    def open(self, name: str) -> Any:
        return self.system.open_input_file(f"{self.prefix}/{name}")

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def write(self, name: str, content: Any, durable: bool = False) -> None:
        """An object is always complete and durable."""
        with self.system.open_output_stream(f"{self.prefix}/{name}", compression=None) as file:
            file.write(content)

    def remove(self, name: str) -> None:
        self.system.delete_file(f"{self.prefix}/{name}")


Folder = DiskFolder | BucketFolder


def open_cache(cache: PathLike | None) -> Folder:
    """Return the cache's top folder, without creating it."""
    if (url := cache_url(cache)) is None:
        if (root := cache_folder(cache)).is_file():
            raise AcglError(f"The cache {root} is a file. Name a folder with --cache or $ACGL_CACHE.")
        return DiskFolder(root.absolute())
    # The address is not repeated, since it may hold a secret.
    if not (parts := re.fullmatch(r"(?i:s3):/+([\w.-]+(/[^@?]*)?)", url)):
        raise AcglError(
            "A cache is a folder, or s3://BUCKET/PREFIX with nothing else. Credentials belong in the environment, "
            "such as $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, and another server in $AWS_ENDPOINT_URL."
        )
    return BucketFolder.connect("/".join(filter(None, parts[1].split("/"))))


def cause_of(error: Exception) -> str:
    """Return the system's or the server's own reason for a failure, without any credential that it quotes."""
    answer = re.search(r"AWS Error (\w+)(?: \(HTTP status (\d+)\))? during \w+ operation: ?(.*)", str(error))
    if not answer:
        return getattr(error, "strerror", None) or "the request failed"
    code, status, message = answer.groups()
    for secret in filter(None, map(os.environ.get, _CREDENTIALS)):
        message = message.replace(secret, "...")
    message = re.sub(r"Unable to parse ExceptionName: |No response body\.| ?\(Request ID: [^)]*\)", "", message)
    message = re.sub(_LIKE_A_SECRET, "...", message.replace(" Message: ", ": ")).strip(" .:")
    kind = f"HTTP {status} {responses.get(int(status), '')}".strip() if status else code.replace("_", " ").lower()
    return f"{kind}: {message[:300]}" if message else kind


def _unreachable(prefix: str, error: Exception) -> AcglError:
    return AcglError(
        f"Cannot read the cache s3://{prefix} ({cause_of(error)}). "
        "Check the AWS credentials, $AWS_REGION and $AWS_ENDPOINT_URL."
    )
