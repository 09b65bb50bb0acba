"""The SD image, assembled from files: no loop device, chroot or emulator takes part."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolchain import debian
from toolchain.deb import LIBRARY, install_node
from toolchain.emulated import node_dependencies
from toolchain.kernel import kernel
from toolchain.machine import CACHE, PROJECT, require, run
from toolchain.targets import AARCH64, SYSTEM_PACKAGES

FILES = PROJECT / "board/image"
MIB = 1 << 20
_BOOT_START, _BOOT_SIZE, _DATA_SIZE = 4 * MIB, 128 * MIB, 32 * MIB
# With no password there is no use for a login prompt, and the rest have nothing to do here.
_MASKED = [
    *("getty.target", "systemd-logind.service", "systemd-pstore.service", "ldconfig.service"),
    *("systemd-journal-catalog-update.service", "systemd-update-utmp.service"),
    *("systemd-update-utmp-runlevel.service", "systemd-networkd-wait-online.service"),
    *("modprobe@.service", "dev-hugepages.mount", "sys-kernel-debug.mount"),
    *("sys-kernel-tracing.mount", "systemd-binfmt.service", "systemd-firstboot.service"),
    "proc-sys-fs-binfmt_misc.automount",
]


def build_image(image: Path) -> None:
    """Write the uncompressed image."""
    base = debian.tree("image", "arm64", [*SYSTEM_PACKAGES, "python3", "libstdc++6"])
    with system(base) as root:
        _lay_over(node_dependencies(), root / "usr/local/lib/python3.11/dist-packages")
        install_node(AARCH64, root)
        debian.compile_bytecode(root, *(root / LIBRARY).glob("ommatid_*"))
        run("systemd-sysusers", "--root", root)
        run("systemctl", "--root", root, "enable", "ommatid-card", "ommatid-node")
        # These slow the boot, and would find nothing to do.
        shutil.rmtree(root / "lib/systemd/system-generators")
        assemble(root, image)


def compress(image: Path) -> None:
    """Replace `image` by IMAGE.xz and IMAGE.bmap."""
    require("bmap-tools", "xz-utils")
    run("bmaptool", "create", "--output", f"{image}.bmap", image)
    run("xz", "--force", "--threads=0", "-1", image)


@contextmanager
def system(base: Path) -> Iterator[Path]:
    """Yield a copy of a Debian tree that is ready to boot, without the node.

    Its files are hard links into the cache, so replace them, and never write into them.
    """
    require("e2fsprogs", "fakeroot", "fdisk", "mtools", "systemd")
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        root = Path(name) / "root"
        _lay_over(base, root)
        _lay_over(kernel() / "root/lib/modules", root / "lib/modules")
        run("cp", "-r", "--remove-destination", f"{FILES}/root/.", root)
        for folder in ("dev", "proc", "sys", "run", "srv", "boot/firmware"):
            (root / folder).mkdir(parents=True, exist_ok=True)
        for table in ("passwd", "group"):
            entries = (root / f"usr/share/base-passwd/{table}.master").read_text()
            (root / "etc" / table).write_text(entries.replace("/bin/bash", "/bin/sh"))
        run("systemd-sysusers", "--root", root)
        udev_groups = [f"g {name} -" for name in ("input", "kvm", "render", "sgx")]
        run("systemd-sysusers", "--root", root, "--inline", *udev_groups)
        # An empty file makes systemd pick an id at each boot, and keep it in memory.
        (root / "etc/machine-id").touch()
        (root / "etc/mtab").symlink_to("../proc/self/mounts")
        shutil.rmtree(root / "etc/dropbear", ignore_errors=True)
        (root / "etc/dropbear").symlink_to("/var/lib/dropbear")
        (root / "root/.ssh").symlink_to("/run/ommatid-ssh")
        run("systemctl", "--root", root, "enable", "ommatid-ssh", "systemd-networkd")
        run("systemctl", "--root", root, "mask", *_MASKED)
        run("systemctl", "--root", root, "set-default", "multi-user.target")
        yield root


def assemble(root: Path, image: Path) -> None:
    """Write an image with boot, root and data partitions."""
    used = int(run("du", "--summarize", "--block-size=1M", root).split()[0])
    root_start, root_size = _BOOT_START + _BOOT_SIZE, (used * 11 // 40 + 8) * 4 * MIB
    data_start = root_start + root_size
    with image.open("wb") as file:
        file.truncate(data_start + _DATA_SIZE)
    layout = [(_BOOT_START, _BOOT_SIZE, "c"), (root_start, root_size, "83")]
    layout.append((data_start, _DATA_SIZE, "83"))
    table = "".join(f"{start // 512},{size // 512},{kind}\n" for start, size, kind in layout)
    run("sfdisk", "--no-reread", "--no-tell-kernel", image, stdin=table)

    boot = ("-i", f"{image}@@{_BOOT_START}")
    run("mformat", *boot, "-F", "-T", _BOOT_SIZE // 512, "-H", _BOOT_START // 512, "-v", "OMMATID")
    run("mcopy", *boot, *(kernel() / "boot").iterdir(), *(FILES / "boot").iterdir(), "::")
    _write_ext4(image, root_start, root_size, "-L", "ommatid-root", "-O^has_journal", "-d", root)
    _write_ext4(image, data_start, _DATA_SIZE, "-L", "ommatid-data", "-b4096")


def _write_ext4(image: Path, start: int, size: int, *options: object) -> None:
    with tempfile.NamedTemporaryFile(dir=CACHE) as partition, image.open("r+b") as file:
        partition.truncate(size)
        # Under fakeroot, every file belongs to root, whoever builds.
        run("fakeroot", "mke2fs", "-q", "-t", "ext4", *options, partition.name)
        # mke2fs leaves holes where it needs zeros. A block map would skip those, and a used card
        # would keep its old bytes there, so the partition is copied in full.
        file.seek(start)
        shutil.copyfileobj(partition, file, MIB)


def _lay_over(source: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    run("cp", "-al", "--remove-destination", f"{source}/.", destination)
