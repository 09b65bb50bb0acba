"""Debian's arm64 kernel, made ready for a Pi: boot files, drivers and a small initramfs."""

import shutil
from pathlib import Path

from toolchain import debian
from toolchain.machine import PROJECT, cached, fingerprint, require, run

_INIT = PROJECT / "board/image/init"
# What it takes to read the card on a Pi 3 or Zero 2 W, on a Pi 4, and on QEMU's virt machine.
_EARLY_MODULES = [
    *("crc32c_generic", "ext4", "bcm2835"),
    *("fixed", "gpio-regulator", "sdhci-iproc"),
    *("virtio_mmio", "virtio_blk"),
]
# Naming what to drop is safer than naming what a board needs. Whatever the rest depends on stays.
_UNUSED_MODULES = [
    *("sound/", "net/", "fs/", "drivers/gpu/", "drivers/infiniband/", "drivers/scsi/"),
    *("drivers/net/ethernet/", "drivers/net/wireless/", "drivers/net/can/", "drivers/bluetooth/"),
    *("drivers/media/dvb-frontends/", "drivers/media/pci/", "drivers/media/tuners/"),
    *("drivers/media/usb/dvb", "drivers/md/", "drivers/iio/", "drivers/staging/", "drivers/nvme/"),
]
_USED_AFTER_ALL = [
    *("fs/autofs/", "fs/ext4/", "fs/fat/", "fs/nls/"),
    "drivers/net/ethernet/broadcom/genet/",
]


def kernel() -> Path:
    """Return a folder with boot/, for the boot partition, and root/, for the root partition."""
    require("cpio", "device-tree-compiler", "kmod")
    packages = ["linux-image-arm64", "raspi-firmware", "busybox-static"]
    tree = debian.tree("kernel", "arm64", packages)

    def build(folder: Path) -> None:
        version = next((tree / "lib/modules").iterdir()).name
        _gather_boot_files(tree, version, folder / "boot")
        _gather_modules(tree, version, folder / "root")
        _pack_initramfs(tree, version, folder)

    return cached("boot-files", (tree, fingerprint(_INIT, Path(__file__))), build)


def _gather_boot_files(tree: Path, version: str, boot: Path) -> None:
    shutil.copytree(tree / "usr/lib/raspi-firmware", boot)
    shutil.copy(tree / "usr/share/doc/raspi-firmware/copyright", boot / "LICENCE.firmware")
    shutil.copy(tree / f"boot/vmlinuz-{version}", boot / "vmlinuz")
    shutil.copytree(tree / f"usr/lib/linux-image-{version}/broadcom", boot, dirs_exist_ok=True)
    # The Zero's one USB port is for the camera, whatever the cable's ID pin says.
    zero = boot / "bcm2837-rpi-zero-2-w.dtb"
    run("fdtput", "--type=s", zero, "/soc/usb@7e980000", "dr_mode", "host")


def _gather_modules(tree: Path, version: str, root: Path) -> None:
    modules = root / "lib/modules" / version
    modules.parent.mkdir(parents=True)
    run("cp", "-al", tree / "lib/modules" / version, modules)
    run("depmod", "--basedir", root, version)
    kept: set[str] = set()
    for line in (modules / "modules.dep").read_text().splitlines():
        place = line.removeprefix("kernel/")
        if place.startswith(tuple(_USED_AFTER_ALL)) or not place.startswith(tuple(_UNUSED_MODULES)):
            kept.update(line.replace(":", "").split())
    for module in list(modules.rglob("*.ko")):
        if str(module.relative_to(modules)) not in kept:
            module.unlink()
    run("depmod", "--basedir", root, version)


def _pack_initramfs(tree: Path, version: str, folder: Path) -> None:
    draft = folder / "initramfs"
    for name in ("bin", "dev", "modules", "proc", "root"):
        (draft / name).mkdir(parents=True)
    shutil.copy(_INIT, draft)
    shutil.copy(tree / "bin/busybox", draft / "bin")
    steps = run(
        *("modprobe", "--dirname", folder / "root", "--set-version", version, "--config=/dev/null"),
        *("--show-depends", "--all", *_EARLY_MODULES),
    )
    in_order = dict.fromkeys(Path(word) for word in steps.split() if word.endswith(".ko"))
    for number, module in enumerate(in_order):
        shutil.copy(module, draft / f"modules/{number:02}-{module.name}")
    names = "".join(f"{path.relative_to(draft)}\n" for path in sorted(draft.rglob("*")))
    archive = folder / "boot/initrd.img"
    run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", archive, stdin=names, cwd=draft)
    shutil.rmtree(draft)
