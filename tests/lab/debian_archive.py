"""Unpacks Debian's packages of any release and architecture, leaving the host's apt alone."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

from cache import LabError, cached, call, progress

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror(label):
    found = call("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}").split()
    return found[0] if found else None


def sources(release, with_source):
    named = os.environ.get("BPFPMU_LAB_MIRROR")
    main, security = (named, None) if named else (mirror("Debian"), mirror("Debian-Security"))
    if not main:
        raise LabError("apt knows no Debian mirror: run apt-get update, or set BPFPMU_LAB_MIRROR")
    suites = [(main, release), (security, f"{release}-security")]
    if release == "bookworm":
        suites.append((main, "bookworm-backports"))
    return "".join(f"{kind} [signed-by={KEYRING}] {uri} {suite} main\n"
                   for kind in (["deb", "deb-src"] if with_source else ["deb"])
                   for uri, suite in suites if uri)


class Archive:
    """An apt whose state is one temporary folder, and which believes nothing is installed."""

    def __init__(self, release, architecture, state, with_source):
        self.release, self.state = release, state
        for folder in ("lists/partial", "archives/partial", "empty"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(sources(release, with_source))
        settings = {
            "Dir::State": state, "Dir::State::status": state / "status", "Dir::Cache": state,
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": state / "empty", "Dir::Etc::preferences": state / "status",
            "Dir::Etc::preferencesparts": state / "empty", "APT::Architecture": architecture,
            "APT::Install-Recommends": "false", "Acquire::Languages": "none",
            "Acquire::Retries": 3, "APT::Sandbox::User": "root",
        }
        # The host's proxy settings still apply, but its hooks must not run.
        cleared = ("APT::Update", "APT::Architectures", "DPkg::Post-Invoke")
        (state / "apt.conf").write_text(
            "".join(f"#clear {name};\n" for name in cleared) +
            "".join(f'{name} "{value}";\n' for name, value in settings.items()) +
            f'APT::Architectures {{ "{architecture}"; }};\n')
        # One suite may have left the mirror, which matters only if a download then fails.
        self.update_error = None
        try:
            self._apt("apt-get", "update", "--error-on=any")
        except LabError as error:
            self.update_error = error

    def _apt(self, program, *arguments):
        return call(program, "-c", self.state / "apt.conf", "-qq", *arguments,
                    cwd=self.state / "archives")

    def _unpack_downloads(self, folder):
        for package in sorted((self.state / "archives").glob("*.deb")):
            call("dpkg-deb", "--extract", package, folder)
            package.unlink()

    def unpack_with_dependencies(self, packages, folder):
        self._apt("apt-get", "install", "--download-only", *packages)
        self._unpack_downloads(folder)

    def unpack_source(self, package, folder):
        """The makers' own tarball, without Debian's patches."""
        self._apt("apt-get", "source", "--download-only", package)
        folder.mkdir()
        call("tar", "-xf", next((self.state / "archives").glob(f"{package}_*.orig.tar.xz")),
             "-C", folder, "--strip-components=1", "--no-same-owner")

    def unpack_patched_source(self, package, folder):
        """As Debian builds it. Mirrors often lack the sources of security updates."""
        self._apt("apt-get", "source", "--download-only", f"{package}/{self.release}")
        call("dpkg-source", "--no-copy", "--extract",
             next((self.state / "archives").glob(f"{package}_*.dsc")), folder)

    def unpack_file(self, package, path, folder):
        """One file of a package that is too large to unpack whole."""
        progress(f"downloading {package}")
        self._apt("apt-get", "download", package)
        downloaded = next((self.state / "archives").glob("*.deb"))
        call("sh", "-c", 'dpkg-deb --fsys-tarfile "$1" | tar -x --occurrence -C "$2" "./$3"', "sh",
             downloaded, folder, path)
        downloaded.unlink()

    def unpack_newest(self, pattern, folder):
        """A listed package can be gone from the mirror, so this falls back on older ones."""
        names = [name for name in self._apt("apt-cache", "pkgnames").split()
                 if re.fullmatch(pattern, name)]
        names.sort(key=lambda name: [int(n) for n in re.findall(r"\d+", name)], reverse=True)
        error = LabError(f"no package on the mirror matches {pattern}")
        for name in names:
            progress(f"downloading {name}")
            try:
                self._apt("apt-get", "download", name)
                return self._unpack_downloads(folder)
            except LabError as failure:
                error = failure
        raise error


@contextlib.contextmanager
def open_archive(release, architecture, with_source=False):
    with tempfile.TemporaryDirectory(prefix="bpfpmu-apt-") as state:
        archive = Archive(release, architecture, Path(state), with_source)
        try:
            yield archive
        except LabError as error:
            if not archive.update_error:
                raise
            raise LabError(f"{error}\nThe mirror could not be read whole; BPFPMU_LAB_MIRROR "
                           f"names another. {archive.update_error}") from None


def keep_links_inside(root):
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def tree(name, release, architecture, packages):
    """A cached folder that holds the packages and all that they depend on."""
    def fill(folder):
        progress(f"downloading {name} from Debian {release}")
        with open_archive(release, architecture) as archive:
            archive.unpack_with_dependencies(packages, folder)
        keep_links_inside(folder)
        # Newer releases ship only /usr/lib, yet still name /lib.
        for top in ("bin", "lib", "lib64"):
            if not (folder / top).exists():
                (folder / top).symlink_to(f"usr/{top}")

    return cached(name, (release, architecture, packages), fill)


def command_in(root, program):
    """Runs a program of a tree with that tree's own C library."""
    loader = next(root.glob("usr/lib/*/ld-linux*.so*"))
    return [loader, "--library-path", loader.parent, root / "usr/bin" / program]
